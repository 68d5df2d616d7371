griffin_add_tests(tune
  SOURCES file_test.cpp search_test.cpp version1_test.cpp ${PROJECT_SOURCE_DIR}/tune/search.cpp
  LINK griffin::ec griffin::nn)
target_compile_definitions(tune_tests PRIVATE
  GRIFFIN_VERSION_1_FILE="${CMAKE_CURRENT_SOURCE_DIR}/version1.json")
target_include_directories(tune_tests PRIVATE ${PROJECT_SOURCE_DIR})
# Nothing here loops for long, and the matchers are slow to optimise.
target_compile_options(tune_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
