target_sources(griffin_nn PRIVATE
  attention/arguments.cpp attention/attention.cpp attention/cuda/plan.cpp
  attention/cpu/backend.cpp attention/cpu/kernels.cpp attention/cpu/plan.cpp attention/cpu/rows.cpp)
if(GRIFFIN_CUDA)
  target_sources(griffin_nn PRIVATE
    attention/cuda/launch.cpp attention/cuda/hopper_kernel.cu attention/cuda/mma_kernel.cu
    attention/cuda/float32_kernel.cu attention/cuda/merge_kernel.cu)
  set_source_files_properties(attention/cuda/launch.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
endif()
