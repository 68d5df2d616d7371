griffin_add_tests(tune
  SOURCES file_test.cpp search_test.cpp ${PROJECT_SOURCE_DIR}/tune/search.cpp)
target_include_directories(tune_tests PRIVATE ${PROJECT_SOURCE_DIR})
# Nothing here loops for long, and the matchers are slow to optimise.
target_compile_options(tune_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
