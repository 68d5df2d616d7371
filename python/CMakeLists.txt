# The module griffin._native. The install component `python` is all that a wheel has besides the
# files in griffin/.

# From Python 3.12 on it keeps to the stable ABI. nanobind wants a target for that, which CMake has
# only from 3.26, and which on Linux is the same as for any module.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule ALIAS Python::Module)
endif()
nanobind_add_module(griffin_python STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE PROTECT_STACK)
# The folder may also hold modules that were built for another Python.
file(GENERATE OUTPUT module-name CONTENT $<TARGET_FILE_NAME:griffin_python>)
# nanobind's usual -Os copies views with string instructions, which slows a small call.
target_compile_options(griffin_python PRIVATE -O2)
griffin_configure(griffin_python
  SOURCES bindings/arrow.cpp bindings/batch.cpp bindings/call.cpp bindings/cell.cpp bindings/ec.cpp
          bindings/models.cpp bindings/module.cpp bindings/nn.cpp bindings/numpy.cpp
          bindings/pytorch.cpp bindings/ragged.cpp bindings/rows.cpp bindings/tuning.cpp
  LINK griffin::ec griffin::models griffin::nn)
set_target_properties(griffin_python PROPERTIES OUTPUT_NAME _native)
set_source_files_properties(bindings/module.cpp PROPERTIES
  COMPILE_DEFINITIONS GRIFFIN_VERSION="${PROJECT_VERSION}")
# Other modules may hold their own CUDA runtime, or another Griffin.
target_link_options(griffin_python PRIVATE LINKER:--exclude-libs,ALL)
# A RUNPATH would hide the interpreter's RPATH. Under conda the system's older C++ library would then
# be loaded, and a later `import torch` would fail.
target_link_options(griffin_python PRIVATE LINKER:--disable-new-dtags)

# nanobind's own sources are not ours to lint.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX ^nanobind)
set_target_properties(${targets} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

set(binaries griffin_python)
if(GRIFFIN_PROGRAM)
  add_dependencies(griffin_python griffin)
  list(APPEND binaries griffin)
endif()
set_target_properties(${binaries} PROPERTIES
  INSTALL_RPATH $ORIGIN/lib INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
if(TARGET griffin_mpi)  # The program loads it only under a launcher, so the wheel needs no MPI.
  list(APPEND binaries griffin_mpi)
endif()
install(TARGETS ${binaries} DESTINATION griffin COMPONENT python EXCLUDE_FROM_ALL)

# The wheel carries the libraries that a machine is unlikely to have, with their licences.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES MODULES $<TARGET_FILE:griffin_python>
    PRE_INCLUDE_REGEXES "^lib(fmt|hwy|secp256k1)\\." PRE_EXCLUDE_REGEXES .
    RESOLVED_DEPENDENCIES_VAR libraries)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME soname)
    file(REAL_PATH ${library} file)
    file(INSTALL ${file} DESTINATION ${CMAKE_INSTALL_PREFIX}/griffin/lib RENAME ${soname})
  endforeach()
  ]] COMPONENT python EXCLUDE_FROM_ALL)
foreach(library libfmt libhwy libsecp256k1)
  install(FILES /usr/share/doc/${library}-dev/copyright DESTINATION griffin/lib
    RENAME ${library}.copyright COMPONENT python EXCLUDE_FROM_ALL OPTIONAL)
endforeach()
