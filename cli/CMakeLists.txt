include(read/sources.cmake)
add_library(griffin_reader STATIC)
griffin_configure(griffin_reader
  SOURCES ${griffin_reader_sources} VECTOR_SOURCES simd.cpp LINK hwy::hwy)
target_include_directories(griffin_reader PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_reader PUBLIC griffin::core)

add_executable(griffin)
griffin_configure(griffin
  SOURCES arguments.cpp bench_command.cpp curve_command.cpp devices_command.cpp main.cpp output.cpp
          size.cpp tune_command.cpp
          curve/calculator.cpp curve/formatter.cpp curve/input_guard.cpp curve/plan.cpp
          curve/progress.cpp curve/shared_operands.cpp curve/sink.cpp curve/source.cpp curve/stages.cpp
          jobs/derive.cpp jobs/old_output.cpp jobs/ranges.cpp jobs/scan.cpp jobs/table_layout.cpp
          jobs/table_parser.cpp jobs/table_reader.cpp jobs/table_work.cpp mpi/ranks.cpp
  LINK griffin::ec griffin_bench griffin_reader griffin_tune CLI11::CLI11 ${CMAKE_DL_LIBS})
set_target_properties(griffin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CLI11 runs once, and is very slow to optimise.
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS GRIFFIN_VERSION="${PROJECT_VERSION}")

include(mpi/module.cmake)
