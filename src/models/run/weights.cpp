#include "models/run/weights.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/partition.h"

namespace griffin::models {

using Use = Parameter::Use;

/// Looks up the tensors that an architecture names.
class Weights::Finder {
 public:
  Finder(Checkpoint& checkpoint, const std::optional<nn::QuantizeOptions>& quantize,
         Weights& weights)
      : model_(weights.architecture),
        names_(model_.names),
        checkpoint_(checkpoint),
        quantize_(quantize),
        weights_(weights),
        prefix_(checkpoint.has(weight_name("", names_.outer_norm)) ? std::string_view()
                                                                   : names_.prefix) {}

  void find_all() {
    if (model_.is_encoder) {
      weights_.token_embedding =
          add_matrix({tokens(module_name(prefix_, names_.token_embedding))}, Use::table, quantize_);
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
    checkpoint_.check_unused();
  }

 private:
  struct Projection {
    StoredWeight matrix;
    std::optional<StoredWeight> bias;

    [[nodiscard]] Projection slice(core::Range rows) const {
      return {matrix.slice(rows), bias ? std::optional(bias->slice(rows)) : std::nullopt};
    }
  };

  static std::string module_name(std::string_view path, std::string_view module) {
    return fmt::format("{}{}", path, module);
  }

  static std::string weight_name(std::string_view path, std::string_view module) {
    return module_name(path, module) + ".weight";
  }

  static std::string bias_name(std::string_view path, std::string_view module) {
    return module_name(path, module) + ".bias";
  }

  Parameter* add(std::vector<StoredWeight> parts, Use use, std::int64_t least_rows = 0) {
    return &weights_.parameters_.emplace_back(std::move(parts), use, least_rows);
  }

  const Parameter* add_matrix(std::vector<StoredWeight> parts, Use use,
                              const std::optional<nn::QuantizeOptions>& quantize,
                              std::int64_t least_rows = 0) {
    for (const StoredWeight& part : parts) {
      if (part.dtype) {
        weights_.matrix_dtypes_.insert(*part.dtype);
      } else if (quantize) {
        core::fail(kLoad, "quantize is {}, but {} is quantised already, and is kept as it is",
                   to_string(quantize_.value().scheme), part.name);
      } else if (!part.format) {
        weights_.expands_codes_ = true;
      }
    }
    Parameter* const matrix = add(std::move(parts), use, least_rows);
    if (quantize) matrix->quantize(*quantize);
    return matrix;
  }

  StoredWeight tokens(const std::string& module) {
    return checkpoint_.matrix(module, model_.vocabulary, model_.hidden);
  }

  /// Of positions or token types. They are small, and so never quantised.
  const Parameter* table(std::string_view name, std::int64_t rows) {
    if (name.empty()) return nullptr;
    StoredWeight stored = checkpoint_.floats(weight_name(prefix_, name), {rows, model_.hidden});
    // GGUF has it in float32 whatever the model's type, as it has the norms.
    if (checkpoint_.is_gguf()) return add({std::move(stored)}, Use::vector);
    return add_matrix({std::move(stored)}, Use::table, std::nullopt);
  }

  LinearWeights on_host(std::string_view name, std::int64_t out) {
    if (name.empty()) return {};
    return {add({checkpoint_.floats(weight_name("", name), {out, model_.hidden})}, Use::on_host),
            add({checkpoint_.floats(bias_name("", name), {out})}, Use::on_host)};
  }

  /// An error in the head goes straight into the logits, so it gets eight bits at least.
  [[nodiscard]] std::optional<nn::QuantizeOptions> quantize_head() const {
    if (!quantize_ || quantize_->scheme != nn::Scheme::int4) return quantize_;
    return nn::QuantizeOptions{.scheme = nn::Scheme::int8};
  }

  /// As in transformers, either of two tied tables stands for both, unless both are stored and
  /// they differ.
  void find_embedding_and_head() {
    const auto own_or_twin = [&](const std::string& own, const std::string& twin) {
      const bool borrows = model_.tied_embeddings && !checkpoint_.has_module(own);
      return borrows && checkpoint_.has_module(twin) ? twin : own;
    };
    const std::string embedding = module_name(prefix_, names_.token_embedding);
    const std::string head(names_.lm_head);
    const std::string input_name = own_or_twin(embedding, head);
    const std::string output_name = own_or_twin(head, embedding);
    const StoredWeight input = tokens(input_name);
    weights_.lm_head = add_matrix({tokens(output_name)}, Use::out_in_matrix, quantize_head(),
                                  padded_vocabulary(model_));
    weights_.token_embedding = checkpoint_.have_same_weight(input_name, output_name)
                                   ? weights_.lm_head
                                   : add_matrix({input}, Use::table, quantize_);
  }

  LayerWeights layer(const std::string& path) {
    LayerWeights layer{
        .attention_norm = stream_norm(path, names_.attention_norm),
        .qkv = qkv(path),
        .q_norm = norm(path, names_.q_norm, model_.head_dim),
        .k_norm = norm(path, names_.k_norm, model_.head_dim),
        .attention_output = linear({projection(path, names_.attention_output, model_.hidden,
                                               model_.q_width(), model_.attention_output_bias)}),
        .attention_output_norm = output_norm(path, names_.attention_output_norm),
        .mlp_norm = stream_norm(path, names_.mlp_norm),
        .mlp_output_norm = output_norm(path, names_.mlp_output_norm)};
    find_mlp(path, layer);
    return layer;
  }

  std::vector<LinearWeights> qkv(const std::string& path) {
    const auto find = [&](std::string_view name, std::int64_t out) {
      return projection(path, name, out, model_.hidden, model_.qkv_bias);
    };
    const std::int64_t q = model_.q_width();
    const std::int64_t kv = model_.kv_width();
    std::vector<Projection> parts;
    if (names_.qkv.size() == 1) {
      const Projection all = find(names_.qkv[0], model_.qkv_width());
      if (names_.transposed) return {linear({all})};
      parts = {all.slice({0, q}), all.slice({q, q + kv}), all.slice({q + kv, q + 2 * kv})};
    } else {
      parts = {find(names_.qkv[0], q), find(names_.qkv[1], kv), find(names_.qkv[2], kv)};
    }
    for (int i = 0; names_.interleaved_heads && i < 2; ++i) {
      Projection& part = parts[i];
      part.matrix.interleaved_head = model_.head_dim;
      if (part.bias) part.bias->interleaved_head = model_.head_dim;
    }
    if (can_fuse(parts)) return {linear(parts)};
    // A GGUF file often gives v more bits than q and k.
    if (can_fuse({parts[0], parts[1]})) return {linear({parts[0], parts[1]}), linear({parts[2]})};
    return {linear({parts[0]}), linear({parts[1]}), linear({parts[2]})};
  }

  void find_mlp(const std::string& path, LayerWeights& layer) {
    const std::int64_t wide = model_.intermediate;
    const bool biased = model_.mlp == MlpKind::gelu;
    const auto find = [&](std::string_view name, std::int64_t out) {
      return projection(path, name, out, model_.hidden, biased);
    };
    std::vector<Projection> parts;
    if (names_.gate == names_.up) {
      const Projection both = find(names_.up, 2 * wide);
      parts = {both.slice({0, wide}), both.slice({wide, 2 * wide})};
    } else {
      if (!biased) parts.push_back(find(names_.gate, wide));
      parts.push_back(find(names_.up, wide));
    }
    if (biased || (model_.mlp == MlpKind::geglu && can_fuse(parts))) {
      layer.up = linear(parts);
    } else {
      layer.gate = linear({parts[0]});
      layer.up = linear({parts[1]});
    }
    layer.down = linear({projection(path, names_.down, model_.hidden, wide, biased)});
  }

  NormWeights norm(std::string_view path, std::string_view name, std::int64_t size,
                   float scale = 1) {
    if (name.empty()) return {};
    const auto vector = [&](const std::string& full) {
      return add({checkpoint_.floats(full, {size})}, Use::vector);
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

  Projection projection(std::string_view path, std::string_view name, std::int64_t out,
                        std::int64_t in, bool biased) {
    Projection found{checkpoint_.matrix(module_name(path, name), out, in, names_.transposed), {}};
    if (biased) found.bias = checkpoint_.floats(bias_name(path, name), {out});
    return found;
  }

  static bool can_fuse(const std::vector<Projection>& projections) {
    return std::ranges::all_of(projections, [&](const Projection& each) {
      return each.matrix.stacks_with(projections.front().matrix);
    });
  }

  /// Projections of one input are fused into one GEMM. Transposed ones must be stored fused.
  LinearWeights linear(const std::vector<Projection>& projections) {
    std::vector<StoredWeight> matrices;
    std::vector<StoredWeight> biases;
    for (const auto& [matrix, bias] : projections) {
      matrices.push_back(matrix);
      if (bias) biases.push_back(*bias);
    }
    const bool transposed = names_.transposed && !matrices.front().format;
    return {add_matrix(matrices, transposed ? Use::in_out_matrix : Use::out_in_matrix, quantize_),
            biases.empty() ? nullptr : add(biases, Use::vector)};
  }

  const Architecture& model_;
  const TensorNames& names_;
  Checkpoint& checkpoint_;
  std::optional<nn::QuantizeOptions> quantize_;
  Weights& weights_;
  std::string_view prefix_;
};

Weights::Weights(Architecture described, Checkpoint checkpoint,
                 const std::optional<nn::QuantizeOptions>& quantize)
    : architecture(std::move(described)) {
  Finder(checkpoint, quantize, *this).find_all();
}

DType Weights::own_dtype(Device device) const {
  // Only float32 holds expanded codes. A GPU would round them to its activations' type anyway.
  if (matrix_dtypes_.size() > 1 || (device.is_cpu() && expands_codes_)) return DType::float32;
  if (!matrix_dtypes_.empty()) return *matrix_dtypes_.begin();
  return device.is_cpu() ? DType::float32 : DType::bfloat16;  // Which does not overflow.
}

std::vector<nn::Scheme> Weights::schemes() const {
  std::set<nn::Scheme> found;
  for (const Parameter& parameter : parameters_) {
    if (const std::optional<nn::Scheme> scheme = parameter.scheme()) found.insert(*scheme);
  }
  return {found.begin(), found.end()};
}

std::int64_t Weights::bytes(Types types, Device device) const {
  std::int64_t total = 0;
  for (const Parameter& parameter : parameters_) total += parameter.bytes(types, device);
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
