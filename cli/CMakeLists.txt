add_executable(griffin)
griffin_configure(griffin
  SOURCES arguments.cpp bench_command.cpp calculator.cpp curve_command.cpp devices_command.cpp
          explain.cpp formatter.cpp hex.cpp input.cpp main.cpp messages.cpp output.cpp parser.cpp
          plan.cpp row.cpp shared_operands.cpp size.cpp stages.cpp
  LINK griffin::ec griffin_bench CLI11::CLI11)
target_include_directories(griffin PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(griffin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# CLI11 runs once, and is very slow to optimise.
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS GRIFFIN_VERSION="${PROJECT_VERSION}")
