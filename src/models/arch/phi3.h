/// Phi-3, Phi-3.5 and Phi-4: Llama with fused projections, and a RoPE that may be partial.
#pragma once

#include "models/arch/llama.h"

namespace griffin::models {

inline Architecture describe_phi3(const Json& config) {
  Architecture model = describe_llama_variant(config,
                                              {.vocabulary = 32064,
                                               .intermediate = 8192,
                                               .max_positions = 4096,
                                               .hidden = 3072,
                                               .norm_eps = 1e-5},
                                              {.is_phi = true});
  model.names.qkv = {"self_attn.qkv_proj"};
  model.names.gate = model.names.up = "mlp.gate_up_proj";
  for (LayerConfig& layer : model.layers) layer.sliding_window = read_window(config);
  return model;
}

}  // namespace griffin::models
