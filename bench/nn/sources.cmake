griffin_configure(griffin_bench
  SOURCES nn/attention.cpp nn/checked_output.cpp nn/dense.cpp nn/elementwise.cpp nn/mlp_case.cpp
          nn/openblas_mlp.cpp nn/quantized_linear.cpp nn/reductions.cpp nn/rivals.cpp
          nn/row_case.cpp nn/swiglu_mlp.cpp
  VECTOR_SOURCES nn/copy_bandwidth.cpp nn/fma_peak.cpp
  CUDA_SOURCES nn/cuda/copy_kernels.cu nn/cuda/cublaslt_mlp.cpp nn/cuda/drawn_attention.cpp
               nn/cuda/drawn_layers.cpp nn/cuda/shapes.cpp nn/cuda/tensor_core_peak.cu
  LINK griffin::nn hwy::hwy ${CMAKE_DL_LIBS})

# The program holds its PyTorch peer as a string, so that it needs no checkout.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS peers/pytorch_attention.py)
file(READ peers/pytorch_attention.py script)
file(CONFIGURE OUTPUT pytorch_attention.inc CONTENT "R\"python(@script@)python\"" @ONLY)
set_property(SOURCE nn/cuda/drawn_attention.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
