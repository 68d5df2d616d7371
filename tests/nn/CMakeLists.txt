griffin_add_tests(nn
  SOURCES arguments_test.cpp backends.cpp float16_test.cpp gemm_test.cpp partition_test.cpp
          placed_tensor.cpp swiglu_mlp_test.cpp ${PROJECT_SOURCE_DIR}/bench/nn/reference.cpp
  CUDA_SOURCES cuda_test.cpp
  LINK griffin::nn hwy::hwy)
target_include_directories(nn_tests PRIVATE ${PROJECT_SOURCE_DIR})
add_subdirectory(attention)
