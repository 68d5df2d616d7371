griffin_configure(griffin_nn
  SOURCES dense/batched_product.cpp dense/ffn.cpp dense/gemm.cpp dense/layer.cpp dense/linear.cpp
          dense/heads_call.cpp dense/input_norm.cpp dense/qkv_projection.cpp
          dense/matmul.cpp dense/packed_weight.cpp dense/swiglu_mlp.cpp dense/tuning_case.cpp
          dense/cpu/gemm.cpp dense/cpu/pack_panels.cpp dense/cpu/pair_gemm.cpp
          dense/cpu/pair_plan.cpp dense/cpu/schedule.cpp
          dense/cuda/hopper/cost.cpp dense/cuda/hopper/fitted_plan.cpp dense/cuda/hopper/plan.cpp
  VECTOR_SOURCES dense/cpu/kernels.cpp
  CUDA_SOURCES dense/cuda/batched_gemm.cpp
               dense/cuda/cublaslt.cpp dense/cuda/cublaslt_library.cpp dense/cuda/gemm.cpp
               dense/cuda/gemv.cu dense/cuda/heads_kernel.cu dense/cuda/portable_gemm.cpp
               dense/cuda/hopper/fitted_gemm.cpp dense/cuda/hopper/fitted_kernel.cu
               dense/cuda/hopper/gemm.cpp dense/cuda/hopper/gemm_kernel.cu
               dense/cuda/hopper/gemv_kernel.cu dense/cuda/hopper/matvec_kernel.cu)
if(GRIFFIN_CUDA)
  set_source_files_properties(dense/cuda/cublaslt_library.cpp PROPERTIES
    COMPILE_DEFINITIONS GRIFFIN_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  # Tensor maps are passed by value, which draws a note about a change in GCC 4.6.
  set_source_files_properties(dense/cuda/hopper/fitted_gemm.cpp dense/cuda/hopper/gemm.cpp PROPERTIES
    COMPILE_OPTIONS -Wno-psabi)
endif()
