griffin_configure(griffin_bench
  SOURCES nn/attention.cpp nn/attention_reference.cpp
          nn/copy_bandwidth.cpp nn/elementwise.cpp nn/reductions.cpp nn/row_case.cpp
          nn/row_reference.cpp
          nn/checked_output.cpp nn/dense.cpp nn/layer_reference.cpp
          nn/fma_peak.cpp nn/mlp_case.cpp nn/openblas_mlp.cpp nn/reference.cpp nn/rivals.cpp
          nn/swiglu_mlp.cpp
  CUDA_SOURCES nn/cuda/copy_kernels.cu
               nn/cuda/cublaslt_mlp.cpp nn/cuda/tensor_core_peak.cu
  LINK griffin::nn hwy::hwy ${CMAKE_DL_LIBS})
