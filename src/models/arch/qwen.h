/// Qwen2: Llama with biases on q, k and v. Qwen3 has norms on q and k in their place. The later
/// layers of either may have a sliding window.
#pragma once

#include "models/arch/llama.h"

namespace griffin::models {

inline Architecture describe_like_qwen(const Json& config, std::optional<std::int64_t> head_dim) {
  Architecture model = describe_llama_variant(config, {.vocabulary = 151936,
                                                       .intermediate = 22016,
                                                       .kv_heads = 32,
                                                       .max_positions = 32768,
                                                       .head_dim = head_dim});
  if (config["use_sliding_window"].boolean(false)) {
    // Despite its name, max_window_layers counts the first layers, which have no window.
    assign_window(config, read_window(config, 4096), model,
                  config["max_window_layers"].integer(0, INT32_MAX, 28));
  } else {
    assign_window(config, std::nullopt, model);
  }
  return model;
}

inline Architecture describe_qwen2(const Json& config) {
  Architecture model = describe_like_qwen(config, std::nullopt);
  model.qkv_bias = true;
  return model;
}

inline Architecture describe_qwen3(const Json& config) {
  Architecture model = describe_like_qwen(config, 128);
  model.qkv_bias = model.attention_output_bias = config["attention_bias"].boolean(false);
  model.names.q_norm = "self_attn.q_norm";
  model.names.k_norm = "self_attn.k_norm";
  return model;
}

}  // namespace griffin::models
