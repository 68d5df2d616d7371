griffin_add_tests(models SOURCES model_test.cpp LINK griffin::models)
