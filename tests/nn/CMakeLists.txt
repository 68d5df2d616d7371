griffin_add_tests(nn
  SOURCES arguments_test.cpp backends.cpp float16_test.cpp gemm_test.cpp linear_test.cpp
          partition_test.cpp placed_tensor.cpp swiglu_mlp_test.cpp tuning_test.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/layer_reference.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/reference.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/row_reference.cpp
  CUDA_SOURCES cuda_test.cpp
  LINK griffin::nn hwy::hwy)
target_include_directories(nn_tests PRIVATE ${PROJECT_SOURCE_DIR})
add_subdirectory(attention)

griffin_add_tests(nn_row
  SOURCES backends.cpp placed_tensor.cpp
          elementwise/activations_test.cpp elementwise/arguments_test.cpp elementwise/plan_test.cpp
          elementwise/table.cpp elementwise/table_test.cpp elementwise/tokens_test.cpp
          reductions/arguments_test.cpp reductions/plan_test.cpp reductions/rows_test.cpp
          reductions/variance_test.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/reference.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/row_reference.cpp
  CUDA_SOURCES elementwise/cuda_test.cpp
  LINK griffin::nn hwy::hwy)
target_include_directories(nn_row_tests PRIVATE ${PROJECT_SOURCE_DIR})
