griffin_add_tests(capi
  SOURCES ec_test.cpp fixture.cpp models_test.cpp nn_test.cpp runtime_test.cpp
          ../models/tiny_model.cpp
  CUDA_SOURCES cuda/memory_test.cpp
  LINK griffin::c griffin::models griffin::nn griffin_ec_reference)
target_compile_definitions(capi_tests PRIVATE GRIFFIN_VERSION="${PROJECT_VERSION}")
# They take far longer to optimise than to run.
target_compile_options(capi_tests PRIVATE -O0)

add_test(NAME CLibrary
  COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/check_library.py $<TARGET_FILE:griffin_c>)
