/// Qwen2: Llama with biases on q, k and v. Its later layers may have a sliding window.
#pragma once

#include "models/arch/llama.h"

namespace griffin::models {

inline Architecture describe_qwen2(const Json& config) {
  Architecture model = describe_like_llama(
      config,
      {.vocabulary = 151936, .intermediate = 22016, .kv_heads = 32, .max_positions = 32768});
  model.qkv_bias = true;
  if (config["use_sliding_window"].boolean(false)) {
    // Despite its name, max_window_layers counts the first layers, which have no window.
    assign_window(config, read_window(config, 4096), model,
                  config["max_window_layers"].integer(0, INT32_MAX, 28));
  } else {
    assign_window(config, std::nullopt, model);
  }
  return model;
}

}  // namespace griffin::models
