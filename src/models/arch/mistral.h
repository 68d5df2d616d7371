/// Mistral: Llama with a sliding window.
#pragma once

#include "models/arch/llama.h"

namespace griffin::models {

inline Architecture describe_mistral(const Json& config) {
  Architecture model = describe_llama_variant(
      config, {.intermediate = 14336, .kv_heads = 8, .max_positions = 131072});
  assign_window(config, read_window(config, 4096), model);
  return model;
}

}  // namespace griffin::models
