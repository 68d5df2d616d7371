griffin_add_library(nn
  SOURCES checks.cpp ffn.cpp gemm.cpp layer.cpp linear.cpp packed_weight.cpp staging.cpp
          swiglu_mlp.cpp tuning_case.cpp
          cpu/copy_strided.cpp cpu/gemm.cpp cpu/pack_panels.cpp cpu/schedule.cpp
          cuda/hopper/plan.cpp
  VECTOR_SOURCES cpu/kernels.cpp
  CUDA_SOURCES cuda/copy_strided.cu cuda/cublaslt.cpp cuda/cublaslt_library.cpp cuda/gemm.cpp
               cuda/few_rows_gemm.cu cuda/hopper/few_rows_kernel.cu
               cuda/hopper/gemm.cpp cuda/hopper/gemm_kernel.cu cuda/hopper/tensor_map.cpp
               cuda/portable_gemm.cpp
  LINK hwy::hwy ${CMAKE_DL_LIBS})
if(GRIFFIN_CUDA)
  set_source_files_properties(cuda/cublaslt_library.cpp PROPERTIES
    COMPILE_DEFINITIONS GRIFFIN_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  # Tensor maps are passed by value, which draws a note about a change in GCC 4.6.
  set_source_files_properties(cuda/hopper/gemm.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
endif()
include(attention/sources.cmake)
include(elementwise/sources.cmake)
include(reductions/sources.cmake)
