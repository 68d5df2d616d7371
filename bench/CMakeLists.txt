add_library(griffin_bench STATIC)
griffin_configure(griffin_bench SOURCES timing.cpp CUDA_SOURCES cuda/gpu_timer.cpp)
target_include_directories(griffin_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_bench PUBLIC griffin::core)

include(ec/sources.cmake)
include(nn/sources.cmake)
