griffin_configure(griffin_nn
  SOURCES dense/quantized/expand.cpp dense/quantized/import.cpp dense/quantized/layer.cpp
          dense/quantized/weight.cpp
          dense/cpu/quantized/backend.cpp)

griffin_configure(griffin_nn
  SOURCES dense/cuda/quantized/plan.cpp
  CUDA_SOURCES dense/cuda/quantized/backend.cpp dense/cuda/quantized/gemm_kernel.cu
               dense/cuda/quantized/gemv_kernel.cu dense/cuda/quantized/matvec_kernel.cu
               dense/cuda/quantized/packing.cu)
