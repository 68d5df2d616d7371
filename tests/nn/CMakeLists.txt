add_library(nn_test_support STATIC)
griffin_configure(nn_test_support SOURCES backends.cpp placed_tensor.cpp strided_tensor.cpp)
target_compile_options(nn_test_support PRIVATE ${griffin_light_optimization})
target_link_libraries(nn_test_support
  PUBLIC griffin::nn griffin_reference griffin_test_support hwy::hwy)

griffin_add_tests(nn
  SOURCES broadcast_test.cpp interrupt_test.cpp shapes_test.cpp
          dense/arguments_test.cpp dense/cost_test.cpp dense/gemm_test.cpp dense/linear_test.cpp
          dense/partition_test.cpp dense/swiglu_mlp_test.cpp dense/tuning_test.cpp
          dense/pairs_test.cpp dense/quantized_test.cpp dense/quantizer_test.cpp
  CUDA_SOURCES broadcast_cuda_test.cpp dense/cuda_test.cpp dense/fitted_gemm_test.cpp
               dense/hopper_gemm_test.cpp dense/quantized_cuda_test.cpp dense/threads_test.cpp
  LINK nn_test_support)

add_subdirectory(attention)

griffin_add_tests(nn_row
  SOURCES elementwise/activations_test.cpp elementwise/arguments_test.cpp elementwise/plan_test.cpp
          elementwise/table.cpp elementwise/table_test.cpp elementwise/tokens_test.cpp
          reductions/arguments_test.cpp reductions/plan_test.cpp reductions/rows_test.cpp
          reductions/variance_test.cpp mixed_types_test.cpp ragged_test.cpp sampling_test.cpp
          fusions_test.cpp qkv_test.cpp
  CUDA_SOURCES elementwise/cuda_test.cpp
  LINK nn_test_support)
