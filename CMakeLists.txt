cmake_minimum_required(VERSION 3.25)
project(griffin VERSION 0.1.0 LANGUAGES CXX)

option(GRIFFIN_CUDA "Build the CUDA back ends: on, off, or auto to decide as make does" OFF)
option(GRIFFIN_PROGRAM "Build the griffin program" ${PROJECT_IS_TOP_LEVEL})
option(GRIFFIN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRIFFIN_PYTHON "Build the Python module" OFF)
option(GRIFFIN_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(GRIFFIN_FUZZ "Build the fuzz targets, which need clang" OFF)
option(GRIFFIN_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(src/core)
add_subdirectory(src/ec)
add_subdirectory(src/nn)
add_subdirectory(src/models)
add_subdirectory(src/capi)

if(GRIFFIN_PROGRAM OR GRIFFIN_TESTS)
  add_subdirectory(testing)
endif()

if(GRIFFIN_PROGRAM)
  add_subdirectory(bench)
  add_subdirectory(tune)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()

# The tests that run under ThreadSanitizer only link these.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread" AND GRIFFIN_PROGRAM)
  set_property(TARGET griffin_nn griffin_bench griffin_tune APPEND PROPERTY COMPILE_OPTIONS -O0)
endif()

if(GRIFFIN_PYTHON)
  add_subdirectory(python)
endif()

if(GRIFFIN_INSTALL)
  include(cmake/install.cmake)
endif()

if(GRIFFIN_TESTS)
  enable_testing()
  add_subdirectory(gcu)
  add_subdirectory(tests)
  if(GRIFFIN_CUDA)
    include(cmake/kernel_reports.cmake)
  endif()
endif()

if(GRIFFIN_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
