griffin_add_tests(attention
  SOURCES arguments_test.cpp attention_test.cpp call.cpp plan_test.cpp ../backends.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/attention_reference.cpp
          ${PROJECT_SOURCE_DIR}/bench/nn/reference.cpp
  CUDA_SOURCES cuda_test.cpp
  LINK griffin::nn hwy::hwy)
target_include_directories(attention_tests PRIVATE ${PROJECT_SOURCE_DIR})
