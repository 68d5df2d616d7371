#include "models/run/forward.h"

#include <optional>

#include "core/interrupt.h"
#include "griffin/nn.h"

namespace griffin::models {
namespace {

using core::Range;

std::optional<ConstTensorView> view_if_any(const Parameter* bias) {
  if (bias == nullptr) return std::nullopt;
  return bias->plain();
}

/// The arguments of one call of `forward`, which its steps share.
struct Pass {
  const Weights& weights;
  const Architecture& model;
  const Batch& batch;
  KvCache& cache;
  Activations& scratch;
  StreamView stream;
  Range rows;  ///< The tokens that are still being computed.

  [[nodiscard]] ConstTensorView integers(const std::int32_t* first, const Dims& shape) const {
    return {first, DType::int32, shape, scratch.device};
  }

  /// Some heads of a [tokens, all heads · head_dim] matrix, as [1, heads, tokens, head_dim].
  [[nodiscard]] TensorView heads_of(const TensorView& matrix, std::int64_t first,
                                    std::int64_t count) const {
    const std::int64_t offset = first * model.head_dim * element_size(matrix.dtype);
    return {static_cast<std::byte*>(matrix.data) + offset,
            matrix.dtype,
            {1, count, matrix.shape[0], model.head_dim},
            {0, model.head_dim, matrix.strides[0], 1},
            matrix.device};
  }

  void linear(const ConstTensorView& x, const LinearWeights& layer, const TensorView& out,
              const nn::LinearOptions& options = {}) const {
    nn::linear(x, layer.weight->packed(), view_if_any(layer.bias), out, options, scratch.workspace,
               stream);
  }

  void embed() const {
    const ConstTensorView tokens = integers(batch.tokens, {batch.size});
    const Parameter& table = *weights.token_embedding;
    if (table.is_packed()) {
      nn::embedding(tokens, table.packed(), scratch.residual[rows], stream);
    } else {
      nn::embedding(tokens, table.plain(), scratch.residual[rows], stream);
    }
    if (weights.position_embedding == nullptr) return;
    nn::embedding(integers(batch.positions, {batch.size}), weights.position_embedding->plain(),
                  scratch.update[rows], stream);
  }

  /// With `add_update`, the same kernel first adds `update` to the residual stream.
  void normalise(const NormWeights& norm, bool add_update) const {
    const TensorView residual = scratch.residual[rows];
    const TensorView normed = scratch.normed[rows];
    nn::NormOptions options{.eps = model.norm_eps};
    if (add_update) {
      options.residual = scratch.update[rows];
      options.residual_out = residual;
    }
    if (model.norm == NormKind::layer_norm) {
      nn::layer_norm(residual, norm.weight->plain(), view_if_any(norm.bias), normed, options,
                     stream);
    } else {
      nn::rms_norm(residual, norm.weight->plain(), normed, options, stream);
    }
  }

  void project_qkv(const LayerWeights& layer) const {
    const TensorView qkv = scratch.qkv[rows];
    linear(scratch.normed[rows], layer.qkv, qkv);
    if (model.rope_frequencies.empty()) return;
    const TensorView queries_and_keys = heads_of(qkv, 0, model.heads + model.kv_heads);
    nn::rope(queries_and_keys, integers(batch.positions, {1, batch.size}),
             weights.rope_frequencies(), queries_and_keys, stream);
  }

  void append_to_kv_cache(std::int64_t index) const {
    const TensorView qkv = scratch.qkv[rows];
    nn::append_kv(heads_of(qkv, model.heads, model.kv_heads),
                  heads_of(qkv, model.heads + model.kv_heads, model.kv_heads),
                  integers(batch.positions, {1}), cache.keys(index, cache.capacity()),
                  cache.values(index, cache.capacity()), stream);
  }

  void attend(std::int64_t index) const {
    const TensorView attended = scratch.attended[rows];
    nn::attention(heads_of(scratch.qkv[rows], 0, model.heads),
                  cache.keys(index, batch.max_kv_length), cache.values(index, batch.max_kv_length),
                  heads_of(attended, 0, model.heads),
                  {.causal = true,
                   .scale = model.layers[index].attention_scale,
                   .key_lengths = integers(batch.kv_length, {1})},
                  scratch.workspace, stream);
    const TensorView residual = scratch.residual[rows];
    linear(attended, weights.layers[index].attention_output, residual, {.residual = residual});
  }

  void apply_mlp(const LayerWeights& layer) const {
    const TensorView normed = scratch.normed[rows];
    const TensorView update = scratch.update[rows];
    if (model.mlp == MlpKind::gelu) {
      nn::ffn(normed, layer.up.weight->packed(), view_if_any(layer.up.bias),
              layer.down.weight->packed(), view_if_any(layer.down.bias), update,
              {.approximate = model.gelu}, scratch.workspace, stream);
    } else {
      nn::swiglu_mlp(normed, layer.gate.weight->packed(), layer.up.weight->packed(),
                     layer.down.weight->packed(), update, scratch.workspace, stream);
    }
  }
};

}  // namespace

ConstTensorView forward(const Weights& weights, const Batch& batch, KvCache& cache,
                        Activations& activations, StreamView stream) {
  Pass pass{weights, weights.architecture, batch, cache, activations, stream, {0, batch.size}};
  const Range outputs{batch.size - batch.outputs, batch.size};
  const std::int64_t layers = std::ssize(weights.layers);

  pass.embed();
  for (std::int64_t index = 0; index < layers; ++index) {
    core::check_interrupt();
    const LayerWeights& layer = weights.layers[index];
    pass.normalise(layer.attention_norm, index > 0 || weights.position_embedding != nullptr);
    pass.project_qkv(layer);
    pass.append_to_kv_cache(index);
    if (index + 1 == layers) pass.rows = outputs;
    if (pass.rows.size() == 0) return activations.normed[outputs];
    pass.attend(index);
    pass.normalise(layer.mlp_norm, false);
    pass.apply_mlp(layer);
  }
  pass.normalise(weights.final_norm, true);
  return activations.normed[outputs];
}

ConstTensorView compute_logits(const Weights& weights, const ConstTensorView& hidden_states,
                               Range rows, Activations& activations, StreamView stream) {
  ConstTensorView x = hidden_states;
  x.data =
      static_cast<const std::byte*>(x.data) + rows.begin * x.strides[0] * element_size(x.dtype);
  x.shape[0] = rows.size();
  TensorView logits = activations.logits[{0, rows.size()}];
  nn::linear(x, weights.lm_head->packed(), std::nullopt, logits, {}, activations.workspace, stream);
  logits.shape[1] = weights.architecture.vocabulary;
  return logits;
}

}  // namespace griffin::models
