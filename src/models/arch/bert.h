/// BERT, and RoBERTa and XLM-RoBERTa, which differ from it in their positions and their names.
#pragma once

#include <algorithm>

#include "models/arch/options.h"
#include "models/io/configs.h"
#include "models/io/sentence_modules.h"

namespace griffin::models {

inline Architecture describe_like_bert(const Json& config, std::string_view prefix,
                                       std::int64_t vocabulary) {
  if (config["is_decoder"].is_truthy()) refuse_as_unimplemented(config["is_decoder"]);
  if (const Json kind = config["position_embedding_type"]; kind.text("absolute") != "absolute") {
    refuse_as_unimplemented(kind);
  }
  Architecture model;
  model.is_encoder = true;
  model.names = {.prefix = prefix,
                 .token_embedding = "embeddings.word_embeddings",
                 .position_embedding = "embeddings.position_embeddings",
                 .type_embedding = "embeddings.token_type_embeddings",
                 .outer_norm = "embeddings.LayerNorm",
                 .lm_head = {},
                 .layers = "encoder.layer",
                 .attention_norm = "attention.output.LayerNorm",
                 .qkv = {"attention.self.query", "attention.self.key", "attention.self.value"},
                 .attention_output = "attention.output.dense",
                 .mlp_norm = "output.LayerNorm",
                 .up = "intermediate.dense",
                 .down = "output.dense"};

  model.vocabulary = read_size(config["vocab_size"], vocabulary);
  model.hidden = read_size(config["hidden_size"], 768);
  model.intermediate = read_size(config["intermediate_size"], 3072);
  model.token_types = read_size(config["type_vocab_size"], 2);
  model.max_positions = model.learned_positions = read_size(config["max_position_embeddings"], 512);
  model.max_positions_source = "max_position_embeddings";
  divide_into_heads(config["num_attention_heads"], "hidden_size", model);
  model.qkv_bias = model.attention_output_bias = true;
  model.layers = read_layers(config["num_hidden_layers"], 12, model.head_dim);

  model.norm = NormKind::layer_norm;
  model.norm_eps = read_eps(config["layer_norm_eps"], 1e-12);
  model.mlp = MlpKind::gelu;
  model.gelu = read_gelu(config["hidden_act"], "gelu");
  return model;
}

/// A cross-encoder is a classifier with one label. sentence-transformers notes its activation.
inline void read_score_head(const Json& config, std::string_view pooler,
                            std::string_view classifier, Architecture& model) {
  const bool classifies = std::ranges::any_of(
      items_if_any(config["architectures"]),
      [](const Json& name) { return name.text().ends_with("ForSequenceClassification"); });
  const Json labels = config["id2label"];
  const std::int64_t count = labels.is_null() ? 2 : std::ssize(labels.keys());
  if (!classifies || read_size(config["num_labels"], count) != 1) return;
  model.names.pooler = pooler;
  model.names.classifier = classifier;
  const Json activation = config["sentence_transformers"]["activation_fn"].or_else(
      config["sbert_ce_default_activation_function"]);
  model.score_is_sigmoid = read_is_sigmoid(activation);
}

inline Architecture describe_bert(const Json& config) {
  Architecture model = describe_like_bert(config, "bert.", 30522);
  read_score_head(config, "bert.pooler.dense", "classifier", model);
  return model;
}

inline Architecture describe_like_roberta(const Json& config, std::int64_t vocabulary) {
  Architecture model = describe_like_bert(config, "roberta.", vocabulary);
  model.padding_token = config["pad_token_id"].integer(0, model.learned_positions - 2, 1);
  model.max_positions -= *model.padding_token + 1;
  model.max_positions_source += ", less those up to pad_token_id,";
  read_score_head(config, "classifier.dense", "classifier.out_proj", model);
  return model;
}

inline Architecture describe_roberta(const Json& config) {
  return describe_like_roberta(config, 50265);
}

inline Architecture describe_xlm_roberta(const Json& config) {
  return describe_like_roberta(config, 30522);
}

}  // namespace griffin::models
