# A folder includes only those before it: io, arch, run, engine.
griffin_add_library(models NO_HOPPER_CODE
  SOURCES io/checkpoint.cpp io/configs.cpp io/convert.cpp io/file.cpp io/gguf.cpp
          io/gguf_blocks.cpp io/quantization_config.cpp io/quantized_tensors.cpp io/safetensors.cpp
          io/sentence_modules.cpp io/stored_weight.cpp
          arch/families.cpp arch/gguf_model.cpp arch/options.cpp arch/rope.cpp
          run/activations.cpp run/forward.cpp run/kv_cache.cpp run/modules.cpp run/parameter.cpp
          run/weights.cpp
          engine/block_pool.cpp engine/embedder.cpp engine/engine.cpp engine/model.cpp
          engine/requests.cpp engine/runner.cpp engine/scheduler.cpp engine/state.cpp
          engine/step_arrays.cpp engine/step_queue.cpp
  CUDA_SOURCES engine/cuda/step_queue.cpp engine/cuda/transfer.cu
  LINK griffin::nn $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
