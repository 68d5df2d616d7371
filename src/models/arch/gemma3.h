/// Gemma 3's text models: norms on q and k and around each block, GeGLU, and a sliding window in
/// most layers, which have a RoPE of their own.
#pragma once

#include <cmath>

#include "models/arch/llama.h"

namespace griffin::models {

inline Architecture describe_gemma3(const Json& config) {
  for (const char* key :
       {"attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention"}) {
    if (config[key].is_truthy()) refuse_as_unimplemented(config[key]);
  }
  Architecture model = describe_like_llama(config, {.vocabulary = 262208,
                                                    .intermediate = 9216,
                                                    .kv_heads = 4,
                                                    .max_positions = 131072,
                                                    .hidden = 2304,
                                                    .heads = 8,
                                                    .layers = 26,
                                                    .head_dim = 256,
                                                    .tied_embeddings = true});
  model.names.q_norm = "self_attn.q_norm";
  model.names.k_norm = "self_attn.k_norm";
  model.names.attention_output_norm = "post_attention_layernorm";
  model.names.mlp_norm = "pre_feedforward_layernorm";
  model.names.mlp_output_norm = "post_feedforward_layernorm";
  model.norm_offset = 1;
  model.embedding_scale = static_cast<float>(std::sqrt(model.hidden));
  model.qkv_bias = model.attention_output_bias = config["attention_bias"].boolean(false);
  model.mlp = MlpKind::geglu;
  const Json activation = config["hidden_activation"];
  if (read_gelu(activation, "gelu_pytorch_tanh") != nn::GeluApproximation::tanh) {
    refuse_as_unimplemented(activation);
  }

  assign_window(config, read_window(config, 4096), model);
  if (config["layer_types"].is_null()) {
    const std::int64_t period = read_size(config["sliding_window_pattern"], 6);
    for (std::int64_t i = period - 1; i < std::ssize(model.layers); i += period) {
      model.layers[i].sliding_window.reset();
    }
  }

  // Gemma's max_position_embeddings already counts its scaling.
  const Json by_type = config["rope_parameters"];
  for (const std::string& key : by_type.is_null() ? std::vector<std::string>{} : by_type.keys()) {
    if (!is_among(key, {"full_attention", "sliding_attention"}) ||
        config["rope_scaling"].is_truthy()) {
      refuse_as_unimplemented(by_type[key]);
    }
  }
  const int global = add_rope(config, config["rope_scaling"].or_else(by_type["full_attention"]),
                              {.theta = 1e6, .extends_context = false}, model);
  const int local =
      add_rope(config, by_type["sliding_attention"],
               {.theta_key = "rope_local_base_freq", .extends_context = false}, model);
  const double scale = 1 / std::sqrt(read_size(config["query_pre_attn_scalar"], 256));
  for (LayerConfig& layer : model.layers) {
    layer.attention_scale = static_cast<float>(scale);
    layer.rope = layer.sliding_window ? local : global;
  }
  return model;
}

}  // namespace griffin::models
