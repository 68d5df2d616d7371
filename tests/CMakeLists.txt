include(GoogleTest)

add_library(griffin_test_support STATIC)
griffin_configure(griffin_test_support SOURCES support/devices.cpp support/guarded_buffer.cpp)
target_include_directories(griffin_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(griffin_test_support PUBLIC griffin::core GTest::gmock_main)

add_library(griffin_no_tuning OBJECT)
griffin_configure(griffin_no_tuning SOURCES support/no_tuning.cpp)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  set(griffin_light_checks -fno-sanitize=alignment,pointer-overflow -fno-sanitize-address-use-after-scope)
endif()

# The test program <name>_tests. It takes the arguments of griffin_configure.
function(griffin_add_tests name)
  add_executable(${name}_tests)
  griffin_configure(${name}_tests ${ARGN})
  target_sources(${name}_tests PRIVATE $<TARGET_OBJECTS:griffin_no_tuning>)
  target_link_libraries(${name}_tests PRIVATE griffin_test_support)
  # Tests spend their time in the library, and compile twice as fast like this.
  target_compile_options(${name}_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${griffin_light_optimization}>)
  # A sanitizer's checks of every pointer and scope in the tests' own code would double that again.
  target_compile_options(${name}_tests PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${griffin_light_checks}>")
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

add_subdirectory(core)
add_subdirectory(ec)
add_subdirectory(gcu)
add_subdirectory(nn)
if(GRIFFIN_INSTALL)
  add_subdirectory(package)
endif()
add_subdirectory(models)
add_subdirectory(capi)
add_subdirectory(tune)
if(GRIFFIN_PROGRAM)
  add_subdirectory(cli)
endif()
