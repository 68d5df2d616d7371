griffin_add_tests(models SOURCES model_test.cpp reference_model.cpp scheduler_test.cpp tiny_model.cpp
  LINK griffin::models)
