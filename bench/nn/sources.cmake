griffin_configure(griffin_bench
  SOURCES nn/attention.cpp nn/checked_output.cpp nn/dense.cpp nn/elementwise.cpp nn/mlp_case.cpp
          nn/openblas_mlp.cpp nn/quantized_linear.cpp nn/reductions.cpp nn/rivals.cpp
          nn/row_case.cpp nn/swiglu_mlp.cpp
  VECTOR_SOURCES nn/copy_bandwidth.cpp nn/fma_peak.cpp
  CUDA_SOURCES nn/cuda/copy_kernels.cu nn/cuda/cublaslt_mlp.cpp nn/cuda/drawn_layers.cpp
               nn/cuda/shapes.cpp nn/cuda/tensor_core_peak.cu
  LINK griffin::nn hwy::hwy ${CMAKE_DL_LIBS})
