griffin_add_tests(core SOURCES buffer_test.cpp)
