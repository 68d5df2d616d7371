#include "models/run/weights.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/interrupt.h"
#include "core/partition.h"

namespace griffin::models {

using Use = Parameter::Use;

/// Looks up the tensors that an architecture names.
class Weights::Finder {
 public:
  Finder(const Checkpoint& checkpoint, Weights& weights)
      : model_(weights.architecture),
        names_(model_.names),
        checkpoint_(checkpoint),
        weights_(weights),
        prefix_(checkpoint.has(weight_name("", names_.final_norm)) ? std::string_view()
                                                                   : names_.prefix) {}

  void find_all() {
    find_embedding_and_head();
    if (model_.learned_positions > 0) {
      weights_.position_embedding = add({get(weight_name(prefix_, names_.position_embedding),
                                             {model_.learned_positions, model_.hidden})});
    }
    for (std::size_t i = 0; i < model_.layers.size(); ++i) {
      weights_.layers.push_back(layer(fmt::format("{}{}.{}.", prefix_, names_.layers, i)));
    }
    weights_.final_norm = norm(prefix_, names_.final_norm);
    checkpoint_.warn_of_unused(used_);
  }

 private:
  struct Projection {
    std::string_view name;
    std::int64_t out;
  };

  static std::string weight_name(std::string_view path, std::string_view module) {
    return fmt::format("{}{}.weight", path, module);
  }

  static std::string bias_name(std::string_view path, std::string_view module) {
    return fmt::format("{}{}.bias", path, module);
  }

  const StoredTensor& get(const std::string& name, const std::vector<std::int64_t>& shape) {
    used_.insert(name);
    return checkpoint_.get(name, shape);
  }

  const Parameter* add(std::vector<StoredTensor> parts, Use use = Use::plain,
                       std::int64_t least_rows = 0) {
    return &weights_.parameters_.emplace_back(std::move(parts), use, least_rows);
  }

  /// As in transformers, either of two tied tables stands for both, unless both are stored and
  /// they differ.
  void find_embedding_and_head() {
    const std::string input_name = weight_name(prefix_, names_.token_embedding);
    const std::string output_name = weight_name("", names_.lm_head);
    const auto find = [&](const std::string& name, const std::string& twin) -> auto& {
      const bool borrows = model_.tied_embeddings && !checkpoint_.has(name);
      return get(borrows && checkpoint_.has(twin) ? twin : name,
                 {model_.vocabulary, model_.hidden});
    };
    const StoredTensor& input = find(input_name, output_name);
    const StoredTensor& output = find(output_name, input_name);
    weights_.stored_dtype = *input.dtype;
    weights_.lm_head = add({output}, Use::out_in_matrix, padded_vocabulary(model_));
    const bool shared = &input == &output || have_same_values(input, output);
    weights_.token_embedding = shared ? weights_.lm_head : add({input});
  }

  LayerWeights layer(const std::string& path) {
    const std::int64_t hidden = model_.hidden;
    const std::int64_t wide = model_.intermediate;
    const bool gated = model_.mlp == MlpKind::swiglu;
    return {.attention_norm = norm(path, names_.attention_norm),
            .qkv = linear(path, qkv_projections(), hidden, model_.qkv_bias),
            .attention_output = linear(path, {{names_.attention_output, hidden}}, model_.q_width(),
                                       model_.attention_output_bias),
            .mlp_norm = norm(path, names_.mlp_norm),
            .gate = gated ? linear(path, {{names_.gate, wide}}, hidden, false) : LinearWeights{},
            .up = linear(path, {{names_.up, wide}}, hidden, !gated),
            .down = linear(path, {{names_.down, hidden}}, wide, !gated)};
  }

  [[nodiscard]] std::vector<Projection> qkv_projections() const {
    const auto& qkv = names_.qkv;
    if (qkv.size() == 1) return {{qkv[0], model_.qkv_width()}};
    return {{qkv[0], model_.q_width()}, {qkv[1], model_.kv_width()}, {qkv[2], model_.kv_width()}};
  }

  NormWeights norm(std::string_view path, std::string_view name) {
    const auto vector = [&](const std::string& full) { return add({get(full, {model_.hidden})}); };
    return {vector(weight_name(path, name)),
            model_.norm == NormKind::layer_norm ? vector(bias_name(path, name)) : nullptr};
  }

  /// Projections of one input are fused into one GEMM. Transposed ones must be stored fused.
  LinearWeights linear(std::string_view path, const std::vector<Projection>& projections,
                       std::int64_t in, bool biased) {
    std::vector<StoredTensor> matrices;
    std::vector<StoredTensor> biases;
    for (const auto& [name, out] : projections) {
      matrices.push_back(get(weight_name(path, name),
                             names_.transposed ? std::vector{in, out} : std::vector{out, in}));
      if (biased) biases.push_back(get(bias_name(path, name), {out}));
    }
    return {add(matrices, names_.transposed ? Use::in_out_matrix : Use::out_in_matrix),
            biased ? add(biases) : nullptr};
  }

  const Architecture& model_;
  const TensorNames& names_;
  const Checkpoint& checkpoint_;
  Weights& weights_;
  std::string_view prefix_;
  std::set<std::string> used_;
};

Weights::Weights(Architecture described, const Checkpoint& checkpoint)
    : architecture(std::move(described)) {
  Finder(checkpoint, *this).find_all();
}

std::int64_t Weights::elements() const {
  std::int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.elements();
  return total;
}

void Weights::load(DType dtype, const Stream& stream) {
  // Packing needs a second copy. The largest go first, while most of the model's memory is unused.
  std::vector<Parameter*> order;
  for (Parameter& parameter : parameters_) order.push_back(&parameter);
  std::ranges::stable_sort(order, std::greater{}, [](const Parameter* parameter) {
    return parameter->is_packed() ? parameter->elements() : 0;
  });
  for (Parameter* parameter : order) {
    core::check_interrupt();
    parameter->load(dtype, stream);
  }

  const Dims pairs{std::ssize(architecture.rope_frequencies)};
  rope_frequencies_ = Buffer(pairs[0] * element_size(DType::float32), stream.device());
  copy({architecture.rope_frequencies.data(), DType::float32, pairs},
       rope_frequencies_.view(DType::float32, pairs), stream);
  stream.synchronize();
}

ConstTensorView Weights::rope_frequencies() const {
  return rope_frequencies_.view(DType::float32, {std::ssize(architecture.rope_frequencies)});
}

std::int64_t padded_vocabulary(const Architecture& model) {
  return core::round_up(model.vocabulary, 8);
}

}  // namespace griffin::models
