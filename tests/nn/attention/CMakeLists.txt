griffin_add_tests(attention
  SOURCES arguments_test.cpp attention_test.cpp call.cpp plan_test.cpp
  CUDA_SOURCES cuda_test.cpp
  LINK nn_test_support)
