#include "models/weights.h"

#include <algorithm>

#include "core/fail.h"
#include "core/partition.h"

namespace griffin::models {

using Use = Parameter::Use;

/// Knows what each family calls its tensors.
class Weights::Finder {
 public:
  Finder(const Config& config, const Checkpoint& checkpoint, Weights& weights)
      : config_(config), checkpoint_(checkpoint), weights_(weights) {}

  void find_gpt2() {
    const std::string root = root_of("transformer.", "ln_f.weight");
    const std::int64_t hidden = config_.hidden;
    find_tables(root + "wte.weight");
    weights_.position_table = add({get(root + "wpe.weight", {config_.most_positions, hidden})});
    for (std::int64_t layer = 0; layer < config_.layers; ++layer) {
      const std::string at = fmt::format("{}h.{}.", root, layer);
      weights_.blocks.push_back({.attention_norm = norm(at + "ln_1"),
                                 .qkv = conv1d(at + "attn.c_attn", hidden, 3 * hidden),
                                 .attention_output = conv1d(at + "attn.c_proj", hidden, hidden),
                                 .mlp_norm = norm(at + "ln_2"),
                                 .gate = {},
                                 .up = conv1d(at + "mlp.c_fc", hidden, config_.intermediate),
                                 .down = conv1d(at + "mlp.c_proj", config_.intermediate, hidden)});
    }
    weights_.final_norm = norm(root + "ln_f");
  }

  void find_llama() {
    const std::string root = root_of("model.", "norm.weight");
    const std::int64_t hidden = config_.hidden;
    const std::int64_t wide = config_.intermediate;
    const std::int64_t q = config_.heads * config_.head_size;
    const std::int64_t kv = config_.kv_heads * config_.head_size;
    find_tables(root + "embed_tokens.weight");
    for (std::int64_t layer = 0; layer < config_.layers; ++layer) {
      const std::string at = fmt::format("{}layers.{}.", root, layer);
      const std::string attention = at + "self_attn.";
      weights_.blocks.push_back(
          {.attention_norm = norm(at + "input_layernorm"),
           .qkv = linear(attention, {{"q_proj", q}, {"k_proj", kv}, {"v_proj", kv}}, hidden,
                         config_.qkv_bias),
           .attention_output =
               linear(attention, {{"o_proj", hidden}}, q, config_.attention_output_bias),
           .mlp_norm = norm(at + "post_attention_layernorm"),
           .gate = linear(at, {{"mlp.gate_proj", wide}}, hidden),
           .up = linear(at, {{"mlp.up_proj", wide}}, hidden),
           .down = linear(at, {{"mlp.down_proj", hidden}}, wide)});
    }
    weights_.final_norm = norm(root + "norm");
  }

  [[nodiscard]] const std::set<std::string>& used() const { return used_; }

 private:
  struct Projection {
    const char* name;
    std::int64_t out;
  };

  const StoredTensor& get(const std::string& name, const std::vector<std::int64_t>& shape) {
    used_.insert(name);
    return checkpoint_.get(name, shape);
  }

  /// A model that was saved without its head has no prefix.
  [[nodiscard]] std::string root_of(const char* prefix, const char* any_tensor) const {
    return checkpoint_.has(any_tensor) ? "" : prefix;
  }

  const Parameter* add(std::vector<StoredTensor> parts, Use use = Use::plain,
                       std::int64_t least_rows = 0) {
    return &weights_.parameters_.emplace_back(std::move(parts), use, least_rows);
  }

  /// As in transformers, either of two tied tables stands for both, unless both are stored and
  /// they differ.
  void find_tables(const std::string& input_name) {
    const std::string output_name = "lm_head.weight";
    const auto find = [&](const std::string& name, const std::string& twin) -> auto& {
      const bool borrows = config_.tied_embeddings && !checkpoint_.has(name);
      return get(borrows && checkpoint_.has(twin) ? twin : name,
                 {config_.vocabulary, config_.hidden});
    };
    const StoredTensor& input = find(input_name, output_name);
    const StoredTensor& output = find(output_name, input_name);
    weights_.stored_dtype = *input.dtype;
    weights_.head = add({output}, Use::out_in_matrix, padded_vocabulary(config_));
    const bool shared = &input == &output || have_same_values(input, output);
    weights_.token_table = shared ? weights_.head : add({input});
  }

  Affine norm(const std::string& name) {
    const auto vector = [&](const char* part) { return add({get(name + part, {config_.hidden})}); };
    return {vector(".weight"), config_.family == Family::gpt2 ? vector(".bias") : nullptr};
  }

  /// GPT-2's products are all stored as [in, out], the square ones too.
  Affine conv1d(const std::string& name, std::int64_t in, std::int64_t out) {
    return {add({get(name + ".weight", {in, out})}, Use::in_out_matrix),
            add({get(name + ".bias", {out})})};
  }

  /// Projections of one input become one product.
  Affine linear(const std::string& prefix, std::initializer_list<Projection> projections,
                std::int64_t in, bool biased = false) {
    std::vector<StoredTensor> matrices;
    std::vector<StoredTensor> biases;
    for (const auto& [name, out] : projections) {
      matrices.push_back(get(prefix + name + ".weight", {out, in}));
      if (biased) biases.push_back(get(prefix + name + ".bias", {out}));
    }
    return {add(matrices, Use::out_in_matrix), biased ? add(biases) : nullptr};
  }

  const Config& config_;
  const Checkpoint& checkpoint_;
  Weights& weights_;
  std::set<std::string> used_;
};

Weights::Weights(const Config& config, const Checkpoint& checkpoint) {
  Finder finder(config, checkpoint, *this);
  config.family == Family::gpt2 ? finder.find_gpt2() : finder.find_llama();
  checkpoint.warn_of_unused(finder.used());
}

std::int64_t Weights::elements() const {
  std::int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.elements();
  return total;
}

void Weights::load(DType dtype, const Stream& stream) {
  // The largest matrices go first, so that their second copies take room that others will fill.
  std::vector<Parameter*> order;
  for (Parameter& parameter : parameters_) order.push_back(&parameter);
  std::ranges::stable_sort(order, std::greater{}, [](const Parameter* parameter) {
    return parameter->is_packed() ? parameter->elements() : 0;
  });
  for (Parameter* parameter : order) parameter->load(dtype, stream);
}

std::int64_t padded_vocabulary(const Config& config) {
  return core::round_up(config.vocabulary, 8);
}

}  // namespace griffin::models
