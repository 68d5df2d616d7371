# libgriffin.so: the C API, around the objects of the static libraries.
add_library(griffin_c SHARED)
add_library(griffin::c ALIAS griffin_c)
griffin_configure(griffin_c
  SOURCES call.cpp ec.cpp engine.cpp models.cpp nn.cpp nn_ragged.cpp requests.cpp runtime.cpp
          status.cpp weights.cpp
  CUDA_SOURCES cuda/pointers.cpp
  LINK griffin::ec griffin::models griffin::nn)
target_include_directories(griffin_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(griffin_c PRIVATE GRIFFIN_VERSION="${PROJECT_VERSION}")
target_compile_options(griffin_c PRIVATE ${griffin_light_optimization})  # It only converts arguments.

# Griffin's threads outlive a call, so dlclose must leave their code in place.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(griffin_c PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)

# SOVERSION changes only if a program built against an earlier release would break.
set_target_properties(griffin_c PROPERTIES
  OUTPUT_NAME griffin VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} EXCLUDE_FROM_ALL $<NOT:$<BOOL:${GRIFFIN_INSTALL}>>)
