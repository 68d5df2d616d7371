#include "tiny_model.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace griffin::test {
namespace {

constexpr int kWide = 192;
constexpr int kPositions = 2200;
constexpr const char* kClassifier =
    R"(, "architectures": ["BertForSequenceClassification"], "num_labels": 1)";

}  // namespace

TinyModel::TinyModel(Family family) : family_(family) {
  const char* const type = std::array{"gpt2", "llama", "bert"}[static_cast<int>(family)];
  folder_ = fmt::format("{}griffin-{}-{}", testing::TempDir(), getpid(), type);
  create_directory(folder_);
  std::ofstream(folder_ / "config.json") << fmt::format(
      R"({{"model_type": "{}", "vocab_size": {}, "hidden_size": {}, "num_hidden_layers": {},
           "num_attention_heads": 2, "num_key_value_heads": 1, "n_inner": {wide},
           "intermediate_size": {wide}, "max_position_embeddings": {positions}{}}})",
      type, kVocabulary, kHidden, kLayers, family == Family::bert ? kClassifier : "",
      fmt::arg("wide", kWide), fmt::arg("positions", kPositions));
  if (family == Family::gpt2) add_gpt2();
  if (family == Family::llama) add_llama();
  if (family == Family::bert) add_bert();
  header_.back() = '}';
  const std::uint64_t length = header_.size();
  std::ofstream file(folder_ / "model.safetensors");
  file.write(reinterpret_cast<const char*>(&length), sizeof length) << header_ << data_;
}

TinyModel::~TinyModel() { remove_all(folder_); }

const std::vector<float>& TinyModel::tensor(const std::string& name) const {
  return tensors_.at(name);
}

models::Model TinyModel::load(Device device, DType dtype,
                              std::optional<std::int64_t> max_cache_tokens) const {
  return models::Model(folder_,
                       {.device = device, .dtype = dtype, .max_cache_tokens = max_cache_tokens});
}

void TinyModel::add(const std::string& name, const std::vector<int>& shape, float mean) {
  std::normal_distribution<float> normal(mean, 0.08F);
  std::vector<float>& values = tensors_[name];
  std::generate_n(std::back_inserter(values), shape[0] * (shape.size() > 1 ? shape[1] : 1),
                  [&] { return normal(random_); });
  const std::size_t start = data_.size();
  data_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  header_ += fmt::format(R"("{}": {{"dtype": "F32", "shape": [{}], "data_offsets": [{}, {}]}},)",
                         name, fmt::join(shape, ","), start, data_.size());
}

void TinyModel::add_bert() {
  const auto with_bias = [&](const std::string& name, const std::vector<int>& shape) {
    add(name + ".weight", shape, shape.size() == 1 ? 1 : 0);
    add(name + ".bias", {shape.front()});
  };
  add("bert.embeddings.word_embeddings.weight", {kVocabulary, kHidden});
  add("bert.embeddings.position_embeddings.weight", {kPositions, kHidden});
  add("bert.embeddings.token_type_embeddings.weight", {2, kHidden});
  with_bias("bert.embeddings.LayerNorm", {kHidden});
  with_bias("bert.pooler.dense", {kHidden, kHidden});
  with_bias("classifier", {1, kHidden});
  for (const std::string at : {"bert.encoder.layer.0.", "bert.encoder.layer.1."}) {
    for (const char* const part : {"self.query", "self.key", "self.value", "output.dense"}) {
      with_bias(at + "attention." + part, {kHidden, kHidden});
    }
    with_bias(at + "attention.output.LayerNorm", {kHidden});
    with_bias(at + "intermediate.dense", {kWide, kHidden});
    with_bias(at + "output.dense", {kHidden, kWide});
    with_bias(at + "output.LayerNorm", {kHidden});
  }
}

void TinyModel::add_gpt2() {
  const auto affine = [&](const std::string& name, const std::vector<int>& shape) {
    add(name + ".weight", shape, shape.size() == 1 ? 1 : 0);
    add(name + ".bias", {shape.back()});
  };
  add("wte.weight", {kVocabulary, kHidden});
  add("wpe.weight", {kPositions, kHidden});
  affine("ln_f", {kHidden});
  for (const std::string at : {"h.0.", "h.1."}) {
    affine(at + "ln_1", {kHidden});
    affine(at + "ln_2", {kHidden});
    affine(at + "attn.c_attn", {kHidden, 3 * kHidden});
    affine(at + "attn.c_proj", {kHidden, kHidden});
    affine(at + "mlp.c_fc", {kHidden, kWide});
    affine(at + "mlp.c_proj", {kWide, kHidden});
  }
}

void TinyModel::add_llama() {
  add("model.embed_tokens.weight", {kVocabulary, kHidden});
  add("lm_head.weight", {kVocabulary, kHidden});
  add("model.norm.weight", {kHidden}, 1);
  for (const std::string at : {"model.layers.0.", "model.layers.1."}) {
    add(at + "input_layernorm.weight", {kHidden}, 1);
    add(at + "post_attention_layernorm.weight", {kHidden}, 1);
    add(at + "self_attn.q_proj.weight", {kHidden, kHidden});
    add(at + "self_attn.k_proj.weight", {kHidden / 2, kHidden});
    add(at + "self_attn.v_proj.weight", {kHidden / 2, kHidden});
    add(at + "self_attn.o_proj.weight", {kHidden, kHidden});
    add(at + "mlp.gate_proj.weight", {kWide, kHidden});
    add(at + "mlp.up_proj.weight", {kWide, kHidden});
    add(at + "mlp.down_proj.weight", {kHidden, kWide});
  }
}

}  // namespace griffin::test
