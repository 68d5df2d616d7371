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
        prefix_(checkpoint.has(weight_name("", names_.outer_norm)) ? std::string_view()
                                                                   : names_.prefix) {}

  void find_all() {
    if (model_.is_encoder) {
      weights_.token_embedding = table(names_.token_embedding, model_.vocabulary);
    } else {
      find_embedding_and_head();
    }
    weights_.position_embedding = table(names_.position_embedding, model_.learned_positions);
    weights_.type_embedding = table(names_.type_embedding, model_.token_types);
    for (std::size_t i = 0; i < model_.layers.size(); ++i) {
      weights_.layers.push_back(layer(fmt::format("{}{}.{}.", prefix_, names_.layers, i)));
    }
    weights_.outer_norm = stream_norm(prefix_, names_.outer_norm);
    weights_.pooler = on_host(names_.pooler, model_.hidden);
    weights_.classifier = on_host(names_.classifier, 1);
    if (matrix_dtypes_.size() == 1) weights_.stored_dtype = *matrix_dtypes_.begin();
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

  Parameter* add(std::vector<StoredTensor> parts, Use use, std::int64_t least_rows = 0) {
    for (const StoredTensor& part : parts) {
      if (use != Use::vector && use != Use::on_host) matrix_dtypes_.insert(*part.dtype);
    }
    return &weights_.parameters_.emplace_back(std::move(parts), use, least_rows);
  }

  const Parameter* table(std::string_view name, std::int64_t rows) {
    if (name.empty()) return nullptr;
    return add({get(weight_name(prefix_, name), {rows, model_.hidden})}, Use::table);
  }

  LinearWeights on_host(std::string_view name, std::int64_t out) {
    if (name.empty()) return {};
    return {add({get(weight_name("", name), {out, model_.hidden})}, Use::on_host),
            add({get(bias_name("", name), {out})}, Use::on_host)};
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
    weights_.lm_head = add({output}, Use::out_in_matrix, padded_vocabulary(model_));
    const bool shared = &input == &output || have_same_values(input, output);
    weights_.token_embedding = shared ? weights_.lm_head : add({input}, Use::table);
  }

  LayerWeights layer(const std::string& path) {
    LayerWeights layer{.attention_norm = stream_norm(path, names_.attention_norm),
                       .qkv = qkv(path),
                       .q_norm = norm(path, names_.q_norm, model_.head_dim),
                       .k_norm = norm(path, names_.k_norm, model_.head_dim),
                       .attention_output = linear(path, {{names_.attention_output, model_.hidden}},
                                                  model_.q_width(), model_.attention_output_bias),
                       .attention_output_norm = output_norm(path, names_.attention_output_norm),
                       .mlp_norm = stream_norm(path, names_.mlp_norm),
                       .mlp_output_norm = output_norm(path, names_.mlp_output_norm)};
    find_mlp(path, layer);
    return layer;
  }

  std::vector<LinearWeights> qkv(const std::string& path) {
    const auto fuse = [&](const std::vector<Projection>& projections) {
      return linear(path, projections, model_.hidden, model_.qkv_bias);
    };
    if (names_.qkv.size() == 1) return {fuse({{names_.qkv[0], model_.qkv_width()}})};
    const Projection q{names_.qkv[0], model_.q_width()};
    const Projection k{names_.qkv[1], model_.kv_width()};
    const Projection v{names_.qkv[2], model_.kv_width()};
    if (names_.q_norm.empty()) return {fuse({q, k, v})};
    return {fuse({q}), fuse({k}), fuse({v})};
  }

  void find_mlp(const std::string& path, LayerWeights& layer) {
    const std::int64_t hidden = model_.hidden;
    const std::int64_t wide = model_.intermediate;
    const bool biased = model_.mlp == MlpKind::gelu;
    if (model_.mlp == MlpKind::geglu) {
      layer.up = linear(path, {{names_.gate, wide}, {names_.up, wide}}, hidden, false);
    } else if (names_.gate == names_.up) {
      const StoredTensor& both = get(weight_name(path, names_.up), {2 * wide, hidden});
      layer.gate = {add({both.part(0, 2)}, Use::out_in_matrix)};
      layer.up = {add({both.part(1, 2)}, Use::out_in_matrix)};
    } else {
      if (!biased) layer.gate = linear(path, {{names_.gate, wide}}, hidden, false);
      layer.up = linear(path, {{names_.up, wide}}, hidden, biased);
    }
    layer.down = linear(path, {{names_.down, hidden}}, wide, biased);
  }

  NormWeights norm(std::string_view path, std::string_view name, std::int64_t size,
                   float scale = 1) {
    if (name.empty()) return {};
    const auto vector = [&](const std::string& full) {
      return add({get(full, {size})}, Use::vector);
    };
    Parameter* const weight = vector(weight_name(path, name));
    weight->transform(model_.norm_offset, scale);
    return {weight, model_.norm == NormKind::layer_norm ? vector(bias_name(path, name)) : nullptr,
            model_.norm_eps};
  }

  // The embeddings are never multiplied by their scale. The whole residual stream is that much
  // smaller instead: the norms that write to it divide, and those that read it need a smaller eps.

  NormWeights output_norm(std::string_view path, std::string_view name) {
    return norm(path, name, model_.hidden, 1 / model_.embedding_scale);
  }

  NormWeights stream_norm(std::string_view path, std::string_view name) {
    NormWeights weights = norm(path, name, model_.hidden);
    weights.eps /= model_.embedding_scale * model_.embedding_scale;
    return weights;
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
            biased ? add(biases, Use::vector) : nullptr};
  }

  const Architecture& model_;
  const TensorNames& names_;
  const Checkpoint& checkpoint_;
  Weights& weights_;
  std::string_view prefix_;
  std::set<std::string> used_;
  std::set<DType> matrix_dtypes_;
};

Weights::Weights(Architecture described, const Checkpoint& checkpoint)
    : architecture(std::move(described)) {
  Finder(checkpoint, *this).find_all();
}

std::int64_t Weights::bytes(Types types) const {
  std::int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.bytes(types);
  return total;
}

void Weights::load(Types types, const Stream& stream) {
  // Packing needs a second copy. The largest go first, while most of the model's memory is unused.
  std::vector<Parameter*> order;
  for (Parameter& parameter : parameters_) order.push_back(&parameter);
  std::ranges::stable_sort(order, std::greater{}, [](const Parameter* parameter) {
    return parameter->is_packed() ? parameter->elements() : 0;
  });
  for (Parameter* parameter : order) {
    core::check_interrupt();
    parameter->load(types, stream);
  }

  for (const Rope& rope : architecture.ropes) {
    const Dims pairs{std::ssize(rope.frequencies)};
    Buffer& memory =
        rope_frequencies_.emplace_back(pairs[0] * element_size(DType::float32), stream.device());
    copy({rope.frequencies.data(), DType::float32, pairs}, memory.view(DType::float32, pairs),
         stream);
  }
  stream.synchronize();
}

ConstTensorView Weights::rope_frequencies(int rope) const {
  return rope_frequencies_[rope].view(DType::float32,
                                      {std::ssize(architecture.ropes[rope].frequencies)});
}

std::int64_t padded_vocabulary(const Architecture& model) {
  return core::round_up(model.vocabulary, 8);
}

}  // namespace griffin::models
