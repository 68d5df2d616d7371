griffin_add_tests(ec NO_HOPPER_CODE
  SOURCES support/call.cpp support/job_call.cpp support/numbers.cpp support/oracle.cpp
          jobs/keys_test.cpp jobs/running_test.cpp jobs/scan_test.cpp jobs/signatures_test.cpp
          arguments_test.cpp memory_test.cpp plan_test.cpp results_test.cpp vectors_test.cpp
          chunks_test.cpp interrupt_test.cpp residue_test.cpp verify_test.cpp workers_test.cpp
          constant_time/lanes_timing_test.cpp constant_time/memcheck_test.cpp
          ops/new_operation_test.cpp
          math/field_test.cpp math/group_test.cpp math/mod_n_test.cpp math/scalar_test.cpp
          lanes/field_test.cpp lanes/kernels_test.cpp
          cuda/shape_test.cpp tuning_test.cpp
  CUDA_SOURCES constant_time/gpu_leaks_test.cpp graph_test.cpp math/probes.cu
               cuda/block_inverse_probe.cu cuda/block_inverse_test.cpp cuda/table_test.cpp
  LINK griffin_ec_reference PkgConfig::gmp nlohmann_json::nlohmann_json)
griffin_add_row_steps(ec_tests ops/keys_from_seeds.cu)

# The lanes' kernels once more, on their plain twin.
add_library(griffin_ec_twin OBJECT)
griffin_configure(griffin_ec_twin
  SOURCES ${PROJECT_SOURCE_DIR}/src/ec/cpu/lanes/kernels.cpp lanes/probe.cpp LINK griffin::core)
target_compile_options(griffin_ec_twin PRIVATE
  ${griffin_light_optimization} ${griffin_light_checks})
target_sources(ec_tests PRIVATE $<TARGET_OBJECTS:griffin_ec_twin>)

if(TARGET griffin_ec_ifma)
  griffin_add_ifma_objects(griffin_ec_ifma_probe lanes/probe.cpp)
  target_sources(ec_tests PRIVATE $<TARGET_OBJECTS:griffin_ec_ifma_probe>)
  # The linker keeps one copy of an inline function, so none that others call may use AVX-512.
  add_test(NAME ec_ifma_symbols
    COMMAND sh -c "symbols=$(\"$0\" \"$1\") && ! echo \"$symbols\" | grep ' W ' | grep -v 5lanes4ifma"
            ${CMAKE_NM} $<TARGET_OBJECTS:griffin_ec_ifma>)
endif()

# The promise is about the optimised code, and assertions branch on secrets.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  add_test(NAME ec_memcheck
    COMMAND valgrind --quiet --error-limit=no --num-callers=4 $<TARGET_FILE:ec_tests>
            --gtest_filter=EcMemcheck.*)
  set_property(TEST ec_memcheck PROPERTY ENVIRONMENT OMP_NUM_THREADS=2)
endif()
