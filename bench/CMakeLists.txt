add_library(griffin_bench STATIC)
griffin_configure(griffin_bench
  SOURCES json.cpp registry.cpp sampling.cpp table.cpp timing.cpp
  CUDA_SOURCES cuda/gpu_timer.cpp cuda/kernels.cpp cuda/nvml.cpp cuda/power.cpp
  LINK nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(griffin_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_bench PUBLIC griffin_reference)

# It runs once, and the JSON library is slow to optimise.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)

include(ec/sources.cmake)
include(nn/sources.cmake)
