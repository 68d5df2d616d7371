griffin_add_library(ec NO_HOPPER_CODE
  SOURCES api.cpp extended_key.cpp math/sha2.cpp
          ops/multiply.cpp ops/public_keys.cpp ops/reference.cpp ops/sum_points.cpp
          ops/tweak_add.cpp
          cpu/backend.cpp cpu/constant_time/kernels.cpp cpu/constant_time/scan.cpp cpu/groups.cpp
          cpu/lanes/support.cpp cpu/table.cpp cpu/variable_time/kernels.cpp cuda/shape.cpp
          run/call.cpp run/choices.cpp run/chunks.cpp run/engine.cpp run/key_table.cpp run/plan.cpp
          run/route.cpp run/scan.cpp run/scan_keys.cpp run/shapes.cpp run/table.cpp
          run/tuning_case.cpp run/verify.cpp run/workers.cpp
  CUDA_SOURCES cuda/backend.cpp cuda/decode.cu cuda/gather.cu cuda/groups.cu cuda/table.cu
               cuda/constant_time/multiplier.cpp cuda/constant_time/normalize.cu
               cuda/constant_time/variable_base.cu
               cuda/variable_time/fixed_base.cu cuda/variable_time/multiplier.cpp
               cuda/variable_time/slow_rows.cu cuda/variable_time/variable_base.cu
  LINK PkgConfig::secp256k1)

# The one kernel that uses Hopper's instructions.
if(GRIFFIN_CUDA)
  add_library(griffin_ec_hopper OBJECT)
  griffin_configure(griffin_ec_hopper
    CUDA_SOURCES cuda/constant_time/fixed_base.cu LINK griffin::core)
  target_sources(griffin_ec PRIVATE $<TARGET_OBJECTS:griffin_ec_hopper>)
endif()

# Limbs belong in general registers: vectorising their copies only adds store-forwarding stalls.
set_source_files_properties(
  cpu/constant_time/kernels.cpp cpu/groups.cpp cpu/table.cpp cpu/variable_time/kernels.cpp
  PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

# Its wide vectors pass only between functions that are inlined.
set_source_files_properties(math/sha2.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)

# An object library of sources that include cpu/lanes/vector.h, compiled for AVX-512 IFMA. It is
# optimised in every build, as only inlining keeps those instructions out of shared functions.
function(griffin_add_ifma_objects target)
  add_library(${target} OBJECT)
  griffin_configure(${target} VECTOR_SOURCES ${ARGN} LINK griffin::core)
  target_compile_definitions(${target} PRIVATE GRIFFIN_IFMA)
  target_compile_options(${target} PRIVATE
    -mavx512ifma -mavx512vbmi2 -mavx512bw -mavx512dq -mavx512vl -mtune=icelake-server
    -mprefer-vector-width=512 -O2 -fno-tree-vectorize -fno-sanitize=all)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  griffin_add_ifma_objects(griffin_ec_ifma cpu/lanes/kernels.cpp)
  target_sources(griffin_ec PRIVATE $<TARGET_OBJECTS:griffin_ec_ifma>)
endif()

# Adds .cu files that include ops/row_step.h to a target. Without CUDA they are compiled as C++.
function(griffin_add_row_steps target)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  if(NOT GRIFFIN_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

griffin_add_row_steps(griffin_ec ops/derive_children.cu ops/ecdsa.cu ops/scan_round.cu
  ops/silent_payment_tweaks.cu ops/taproot_output_keys.cu ops/verify_schnorr.cu)
