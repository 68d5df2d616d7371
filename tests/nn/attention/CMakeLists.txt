griffin_add_tests(attention
  SOURCES arguments_test.cpp attention_test.cpp call.cpp paged_call.cpp paged_test.cpp plan_test.cpp
  CUDA_SOURCES cuda_test.cpp
  LINK nn_test_support)
