/// SmolLM3: Llama, but some layers have no RoPE. Those may have a sliding window.
#pragma once

#include "models/arch/llama.h"
#include "models/io/configs.h"

namespace griffin::models {

inline Architecture describe_smollm3(const Json& config) {
  Architecture model = describe_llama_variant(config,
                                              {.vocabulary = 128256,
                                               .kv_heads = 4,
                                               .max_positions = 32768,
                                               .hidden = 2048,
                                               .heads = 16,
                                               .layers = 36,
                                               .tied_embeddings = true},
                                              {.theta = 2e6});
  model.qkv_bias = model.attention_output_bias = config["attention_bias"].boolean(false);

  const Json list = config["no_rope_layers"];  // Despite its name, 1 marks a layer with RoPE.
  const std::vector<Json> marks = items_if_any(list);
  if (!list.is_null() && marks.size() < model.layers.size()) {
    list.refuse(fmt::format("must have an entry for each of the {} layers", model.layers.size()));
  }
  const std::int64_t interval = read_size(config["no_rope_layer_interval"], 4);
  const bool slides =
      config["use_sliding_window"].boolean(false) && config["layer_types"].is_null();
  for (std::int64_t i = 0; i < std::ssize(model.layers); ++i) {
    if (list.is_null() ? (i + 1) % interval != 0 : marks[i].is_truthy()) continue;
    model.layers[i].rope.reset();
    if (slides) model.layers[i].sliding_window = read_window(config);
  }
  assign_window(config, read_window(config), model, std::ssize(model.layers));
  return model;
}

}  // namespace griffin::models
