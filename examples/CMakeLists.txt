add_executable(griffin_demo)
griffin_configure(griffin_demo SOURCES demo.cpp LINK griffin_bench)
set_target_properties(griffin_demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# tests/package builds these. They are here so that the linter knows how.
set(CMAKE_CXX_STANDARD 20)
add_subdirectory(cpp EXCLUDE_FROM_ALL)
