griffin_configure(griffin_nn
  SOURCES common/checks.cpp common/staging.cpp common/cpu/copy_strided.cpp
  CUDA_SOURCES common/cuda/copy_strided.cu common/cuda/tensor_map.cpp)
