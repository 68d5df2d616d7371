add_library(nn_test_support STATIC)
griffin_configure(nn_test_support SOURCES backends.cpp placed_tensor.cpp)
target_compile_options(nn_test_support PRIVATE -O1)
target_link_libraries(nn_test_support
  PUBLIC griffin::nn griffin_reference griffin_test_support hwy::hwy)

griffin_add_tests(nn
  SOURCES arguments_test.cpp float16_test.cpp gemm_test.cpp linear_test.cpp partition_test.cpp
          swiglu_mlp_test.cpp tuning_test.cpp
  CUDA_SOURCES cuda_test.cpp hopper_gemm_test.cpp
  LINK nn_test_support)

add_subdirectory(attention)

griffin_add_tests(nn_row
  SOURCES elementwise/activations_test.cpp elementwise/arguments_test.cpp elementwise/plan_test.cpp
          elementwise/table.cpp elementwise/table_test.cpp elementwise/tokens_test.cpp
          reductions/arguments_test.cpp reductions/plan_test.cpp reductions/rows_test.cpp
          reductions/variance_test.cpp
  CUDA_SOURCES elementwise/cuda_test.cpp
  LINK nn_test_support)
