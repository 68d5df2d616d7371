griffin_add_library(core
  SOURCES arguments.cpp atomic_file.cpp buffer.cpp cgroup.cpp columns.cpp cpu.cpp device.cpp
          dtype.cpp fail.cpp interrupt.cpp json.cpp log.cpp memory_tasks.cpp openmp_team.cpp
          scratch.cpp settings.cpp stream.cpp tensor.cpp thread_count.cpp thread_pool.cpp
          work_queue.cpp
          tuning/advice.cpp tuning/file.cpp tuning/json.cpp tuning/record.cpp tuning/store.cpp
          tuning/values.cpp
  CUDA_SOURCES cuda/context.cpp cuda/gpu.cpp cuda/graph.cpp cuda/inventory.cpp
               cuda/lasting_memory.cpp cuda/launch.cpp cuda/pipeline.cpp cuda/runtime.cpp
               cuda/staging_buffer.cpp
  LINK $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# It runs once, and the JSON library is slow to optimise.
set_source_files_properties(json.cpp tuning/json.cpp PROPERTIES
  COMPILE_OPTIONS ${griffin_light_optimization})
if(NOT GRIFFIN_CUDA)
  target_sources(griffin_core PRIVATE no_gpu.cpp)
endif()
