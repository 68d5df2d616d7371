griffin_configure(griffin_nn
  SOURCES common/broadcast.cpp common/checks.cpp common/shapes.cpp common/staging.cpp common/cpu/copy_strided.cpp
          common/cpu/extensions.cpp common/cpu/pair_product.cpp
  VECTOR_SOURCES common/cpu/convert.cpp common/cpu/pair_layout.cpp
  CUDA_SOURCES common/cuda/copy_strided.cu common/cuda/hopper_code.cu common/cuda/tensor_map.cpp)
