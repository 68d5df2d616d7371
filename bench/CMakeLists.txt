add_library(griffin_bench STATIC)
griffin_configure(griffin_bench
  SOURCES child_process.cpp json.cpp registry.cpp sampling.cpp table.cpp timing.cpp
  CUDA_SOURCES cuda/gpu_timer.cpp cuda/kernels.cpp cuda/nvml.cpp cuda/power.cpp
  LINK nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(griffin_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_bench PUBLIC griffin_reference)

# It runs once, and the JSON library is slow to optimise.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)

include(ec/sources.cmake)
include(nn/sources.cmake)

add_executable(shared_cores_worker)
griffin_configure(shared_cores_worker SOURCES shared_cores_worker.cpp LINK griffin::ec griffin::models)
set_target_properties(shared_cores_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
