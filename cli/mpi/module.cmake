# griffin-mpi.so, which is built where MPI is found. The program loads it only under a launcher.
include(GNUInstallDirs)
file(RELATIVE_PATH from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/griffin)
target_compile_definitions(griffin PRIVATE
  GRIFFIN_MPI_MODULE="griffin-mpi.so" GRIFFIN_MPI_INSTALLED="${from_program}")

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(STATUS "MPI was not found, so griffin will not run under mpirun")
  return()
endif()

add_library(griffin_mpi MODULE mpi/module.cpp)
target_compile_features(griffin_mpi PRIVATE cxx_std_20)
target_compile_options(griffin_mpi PRIVATE ${griffin_warnings})
target_include_directories(griffin_mpi PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_mpi PRIVATE MPI::MPI_CXX)
set_target_properties(griffin_mpi PROPERTIES
  PREFIX "" OUTPUT_NAME griffin-mpi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(griffin griffin_mpi)
if(GRIFFIN_INSTALL)
  install(TARGETS griffin_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/griffin)
endif()
