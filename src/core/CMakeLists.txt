griffin_add_library(core
  SOURCES arguments.cpp buffer.cpp cpu.cpp device.cpp fail.cpp log.cpp scratch.cpp settings.cpp
          stream.cpp tensor.cpp
  CUDA_SOURCES cuda/gpu.cpp cuda/inventory.cpp cuda/launch.cpp cuda/runtime.cpp)
if(NOT GRIFFIN_CUDA)
  target_sources(griffin_core PRIVATE no_gpu.cpp)
endif()
