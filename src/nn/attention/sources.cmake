griffin_configure(griffin_nn
  SOURCES attention/arguments.cpp attention/attention.cpp attention/cuda/plan.cpp
          attention/cuda/cost.cpp attention/cpu/backend.cpp attention/cpu/plan.cpp
          attention/cpu/rows.cpp
  VECTOR_SOURCES attention/cpu/kernels.cpp
  CUDA_SOURCES attention/cuda/launch.cpp attention/cuda/hopper_kernel.cu
               attention/cuda/decode_kernel.cu attention/cuda/mma_kernel.cu
               attention/cuda/float32_kernel.cu attention/cuda/merge_kernel.cu)
set_source_files_properties(attention/cuda/launch.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
