/// GPT-2: learned positions, LayerNorm and a GELU MLP, with a bias everywhere.
#pragma once

#include <cmath>

#include "models/arch/options.h"

namespace griffin::models {

inline Architecture describe_gpt2(const Json& config) {
  const auto option = [&](const char* key, const char* alias) {
    return config[config.has(alias) ? alias : key];
  };
  Architecture model;
  model.names = {.prefix = "transformer.",
                 .token_embedding = "wte",
                 .position_embedding = "wpe",
                 .outer_norm = "ln_f",
                 .layers = "h",
                 .attention_norm = "ln_1",
                 .qkv = {"attn.c_attn"},
                 .attention_output = "attn.c_proj",
                 .mlp_norm = "ln_2",
                 .up = "mlp.c_fc",
                 .down = "mlp.c_proj",
                 .transposed = true};  // Conv1D stores its weights as [in, out].

  model.vocabulary = read_size(config["vocab_size"], 50257);
  model.hidden = read_size(option("n_embd", "hidden_size"), 768);
  model.intermediate = read_size(config["n_inner"], 4 * model.hidden);
  model.learned_positions = read_size(option("n_positions", "max_position_embeddings"), 1024);
  model.max_positions = model.learned_positions;
  model.max_positions_source = "n_positions";
  model.tied_embeddings = config["tie_word_embeddings"].boolean(true);

  const Json heads = option("n_head", "num_attention_heads");
  divide_into_heads(heads, "n_embd", model);
  model.qkv_bias = model.attention_output_bias = true;

  model.layers = read_layers(option("n_layer", "num_hidden_layers"), 12, model.head_dim);
  const double scale =
      config["scale_attn_weights"].boolean(true) ? 1 / std::sqrt(model.head_dim) : 1;
  const bool by_layer = config["scale_attn_by_inverse_layer_idx"].boolean(false);
  for (int i = 0; i < std::ssize(model.layers); ++i) {
    model.layers[i].attention_scale = static_cast<float>(by_layer ? scale / (i + 1) : scale);
  }
  limit_to_window(config, model);

  model.norm = NormKind::layer_norm;
  model.norm_eps = read_eps(config["layer_norm_epsilon"], 1e-5);
  model.mlp = MlpKind::gelu;
  model.gelu = read_gelu(config["activation_function"], "gelu_new");
  return model;
}

}  // namespace griffin::models
