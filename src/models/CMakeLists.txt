# A folder includes only those before it: io, arch, run, engine.
griffin_add_library(models NO_HOPPER_CODE
  SOURCES io/checkpoint.cpp io/configs.cpp io/convert.cpp io/file.cpp io/safetensors.cpp
          arch/families.cpp arch/options.cpp
          run/activations.cpp run/forward.cpp run/kv_cache.cpp run/parameter.cpp run/weights.cpp
          engine/decoder.cpp engine/model.cpp engine/runner.cpp engine/sampling.cpp
  CUDA_SOURCES engine/cuda/decoder.cpp engine/cuda/sample.cu
  LINK griffin::nn $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
