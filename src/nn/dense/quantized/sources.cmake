griffin_configure(griffin_nn
  SOURCES dense/quantized/expand.cpp dense/quantized/import.cpp dense/quantized/layer.cpp
          dense/quantized/weight.cpp
          dense/cpu/quantized/backend.cpp)

griffin_configure(griffin_nn
  CUDA_SOURCES dense/cuda/quantized/backend.cpp)
