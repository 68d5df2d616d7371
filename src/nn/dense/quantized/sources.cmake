griffin_configure(griffin_nn
  SOURCES dense/quantized/expand.cpp dense/quantized/import.cpp dense/quantized/layer.cpp
          dense/quantized/size.cpp dense/quantized/weight.cpp
          dense/cpu/quantized/expand.cpp dense/cpu/quantized/gemm.cpp dense/cpu/quantized/pack.cpp
  VECTOR_SOURCES dense/cpu/quantized/kernels.cpp)
# The quantiser gives the same bits on every processor, so no product may be fused unasked.
set_source_files_properties(dense/cpu/quantized/kernels.cpp PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off)

griffin_configure(griffin_nn
  SOURCES dense/cuda/quantized/plan.cpp
  CUDA_SOURCES dense/cuda/quantized/backend.cpp dense/cuda/quantized/gemm_kernel.cu
               dense/cuda/quantized/gemv_kernel.cu dense/cuda/quantized/matvec_kernel.cu
               dense/cuda/quantized/packing.cu)
