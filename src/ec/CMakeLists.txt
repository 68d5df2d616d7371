griffin_add_library(ec NO_HOPPER_CODE
  SOURCES api.cpp
          ops/multiply.cpp ops/public_keys.cpp ops/reference.cpp ops/tweak_add.cpp
          cpu/backend.cpp cpu/table.cpp cuda/shape.cpp
          run/call.cpp run/choices.cpp run/chunks.cpp run/engine.cpp run/plan.cpp run/route.cpp
          run/table.cpp run/tuning_case.cpp run/verify.cpp run/workers.cpp
  CUDA_SOURCES cuda/backend.cpp cuda/decode.cu cuda/fixed_base.cu cuda/slow_rows.cu cuda/table.cu
               cuda/variable_base.cu
  LINK PkgConfig::secp256k1)

# Limbs belong in general registers: vectorising their copies only adds store-forwarding stalls.
set_source_files_properties(cpu/backend.cpp cpu/table.cpp PROPERTIES
  COMPILE_OPTIONS -fno-tree-vectorize)

# Adds .cu files that include ops/row_step.h to a target. Without CUDA they are compiled as C++.
function(griffin_add_row_steps target)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  if(NOT GRIFFIN_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
