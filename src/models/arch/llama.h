/// Llama: RoPE, grouped-query attention, RMSNorm and a SwiGLU MLP. Other families start from it.
#pragma once

#include <fmt/core.h>

#include "models/arch/options.h"
#include "models/arch/rope.h"

namespace griffin::models {

/// The defaults in which the families that share Llama's layers differ.
struct LlamaDefaults {
  std::int64_t vocabulary = 32000;
  std::int64_t intermediate = 11008;
  std::optional<std::int64_t> kv_heads{};  ///< Empty for as many as there are heads.
  std::int64_t max_positions = 2048;
  std::int64_t hidden = 4096;
  std::int64_t heads = 32;
  std::int64_t layers = 32;
  std::optional<std::int64_t> head_dim{};  ///< Empty for hidden / heads.
  double norm_eps = 1e-6;
  bool tied_embeddings = false;
};

/// Llama's layers, with no biases, no sliding window and as yet no RoPE.
inline Architecture describe_like_llama(const Json& config, const LlamaDefaults& defaults) {
  Architecture model;
  model.names = {.prefix = "model.",
                 .token_embedding = "embed_tokens",
                 .outer_norm = "norm",
                 .layers = "layers",
                 .attention_norm = "input_layernorm",
                 .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                 .attention_output = "self_attn.o_proj",
                 .mlp_norm = "post_attention_layernorm",
                 .gate = "mlp.gate_proj",
                 .up = "mlp.up_proj",
                 .down = "mlp.down_proj"};

  model.vocabulary = read_size(config["vocab_size"], defaults.vocabulary);
  model.hidden = read_size(config["hidden_size"], defaults.hidden);
  model.intermediate = read_size(config["intermediate_size"], defaults.intermediate);
  model.tied_embeddings = config["tie_word_embeddings"].boolean(defaults.tied_embeddings);

  const Json heads = config["num_attention_heads"];
  const Json kv_heads = config["num_key_value_heads"];
  model.heads = read_size(heads, defaults.heads);
  // Null means as many as there are heads, even where absence has another default.
  model.kv_heads = config.has("num_key_value_heads") ? read_size(kv_heads, model.heads)
                                                     : defaults.kv_heads.value_or(model.heads);
  if (model.heads % model.kv_heads != 0) {
    kv_heads.refuse(fmt::format("must divide num_attention_heads, which is {}", model.heads));
  }
  model.head_dim = checked_head_dim(
      read_size(config["head_dim"], defaults.head_dim.value_or(model.hidden / model.heads)),
      config["head_dim"].or_else(heads));
  model.layers = read_layers(config["num_hidden_layers"], defaults.layers, model.head_dim);

  model.max_positions_source = "max_position_embeddings";
  model.max_positions =
      config["max_position_embeddings"].integer(1, INT32_MAX, defaults.max_positions);

  model.norm_eps = read_eps(config["rms_norm_eps"], defaults.norm_eps);
  return model;
}

/// With SwiGLU, and one RoPE in every layer.
inline Architecture describe_llama_variant(const Json& config, const LlamaDefaults& defaults,
                                           const RopeDialect& dialect = {}) {
  Architecture model = describe_like_llama(config, defaults);
  if (!is_among(config["hidden_act"].text("silu"), {"silu", "swish"})) {
    refuse_as_unimplemented(config["hidden_act"]);
  }
  const int rope = add_rope(config, rope_parameters(config), dialect, model);
  for (LayerConfig& layer : model.layers) layer.rope = rope;
  return model;
}

inline Architecture describe_llama(const Json& config) {
  Architecture model = describe_llama_variant(config, {});
  model.qkv_bias = model.attention_output_bias = config["attention_bias"].boolean(false);
  limit_to_window(config, model);
  return model;
}

}  // namespace griffin::models
