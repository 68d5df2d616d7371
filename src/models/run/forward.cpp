#include "models/run/forward.h"

#include <utility>

#include "core/interrupt.h"
#include "models/run/modules.h"

namespace griffin::models {
namespace {

std::optional<nn::HeadNorms> head_norms(const LayerWeights& layer) {
  if (layer.q_norm.weight == nullptr) return std::nullopt;
  return nn::HeadNorms{layer.q_norm.weight->plain(), layer.k_norm.weight->plain(),
                       layer.q_norm.eps};
}

/// The state of one call of `forward`, which its steps share.
struct Pass {
  const Weights& weights;
  const Batch& batch;
  KvCache& cache;
  const Modules modules;
  const Architecture& model = modules.model;
  Activations& scratch = modules.scratch;

  // Of the tokens that are still being computed.
  Queries queries = batch.queries;
  TensorView residual = scratch.residual[{0, batch.tokens.numel()}];
  TensorView update = scratch.update[{0, batch.tokens.numel()}];
  TensorView attended = scratch.attended[{0, batch.tokens.numel()}];

  bool has_update = false;  ///< That is still to be added to the residual stream.

  /// The same kernel first adds any update.
  [[nodiscard]] TensorView normalise(const NormWeights& norm) {
    const TensorView normed = scratch.normed[{0, residual.shape[0]}];
    modules.normalise(residual, norm, normed,
                      std::exchange(has_update, false)
                          ? nn::NormOptions{.residual = update, .residual_out = residual}
                          : nn::NormOptions{});
    return normed;
  }

  /// For an operator that takes an InputNorm, which gets the norm if it is of that kind.
  [[nodiscard]] Input defer(const NormWeights& norm) {
    if (has_update || model.norm == NormKind::layer_norm) return {normalise(norm)};
    return {residual, nn::InputNorm{norm.weight->plain(), norm.eps}};
  }

  /// Adds to the residual stream what `compute(out, residual)` gives, after a norm if there is one.
  template <class Compute>
  void add_block(const NormWeights& output_norm, const Compute& compute) {
    if (output_norm.weight == nullptr) return compute(residual, residual);
    compute(update, std::nullopt);
    modules.normalise(update, output_norm, update);
    has_update = true;
  }

  /// [tokens, some heads · head_dim] as [1, heads, tokens, head_dim].
  [[nodiscard]] TensorView as_one_sequence(const TensorView& matrix) const {
    return {matrix.data,
            matrix.dtype,
            {1, matrix.shape[1] / model.head_dim, matrix.shape[0], model.head_dim},
            {0, model.head_dim, matrix.strides[0], 1},
            matrix.device};
  }

  [[nodiscard]] std::optional<nn::Rotation> rotation(std::int64_t index) const {
    const std::optional<int> rope = model.layers[index].rope;
    if (!rope) return std::nullopt;
    return nn::Rotation{
        batch.positions, weights.rope_frequencies(*rope), {.scale = model.ropes[*rope].scale}};
  }

  [[nodiscard]] TensorView project_and_append(std::int64_t index) {
    const LayerWeights& layer = weights.layers[index];
    const bool is_one_product = layer.qkv.size() == 1;
    const Input input =
        is_one_product ? defer(layer.attention_norm) : Input{normalise(layer.attention_norm)};
    const TensorView all = scratch.qkv[{0, input.x.shape[0]}];
    if (is_one_product && layer.q_norm.weight == nullptr) {
      nn::qkv_projection(input.x, layer.qkv[0].weight->packed(), view_if_any(layer.qkv[0].bias),
                         batch.slots, cache.keys(index), cache.values(index), all,
                         {input.norm, rotation(index)}, scratch.workspace, modules.stream);
      return all;
    }
    modules.project_qkv(input, layer, all);
    nn::prepare_qkv(all, batch.slots, cache.keys(index), cache.values(index), all,
                    {head_norms(layer), rotation(index)}, modules.stream);
    return all;
  }

  /// Gathers the outputs' rows into memory that is idle, and returns their queries.
  TensorView keep_only_outputs(const TensorView& q) {
    const core::Range rows{0, batch.output_rows.numel()};
    const TensorView kept = scratch.attended[rows];
    nn::embedding(batch.output_rows, q, kept, modules.stream);
    nn::embedding(batch.output_rows, residual, scratch.update[rows], modules.stream);
    residual = scratch.update[rows];
    update = scratch.residual[rows];
    attended = scratch.qkv.narrowed(rows.size(), model.q_width());
    queries = batch.outputs;
    return kept;
  }

  void attend(const Qkv& qkv, std::int64_t index) const {
    const auto& [scale, window, rope] = model.layers[index];
    // A lone prompt has all its keys at hand, and the dense kernels are the faster.
    if (batch.is_lone_start && qkv.q.shape[0] == qkv.k.shape[0]) {
      return nn::attention(as_one_sequence(qkv.q), as_one_sequence(qkv.k), as_one_sequence(qkv.v),
                           as_one_sequence(attended),
                           {.causal = true, .scale = scale, .window = window}, scratch.workspace,
                           modules.stream);
    }
    nn::paged_attention(modules.heads_of(qkv.q), cache.keys(index), cache.values(index),
                        queries.starts, batch.key_lengths, batch.block_table,
                        modules.heads_of(attended),
                        {.causal = true,
                         .scale = scale,
                         .window = window,
                         .max_queries = queries.most,
                         .indices_are_final = true},
                        scratch.workspace, modules.stream);
  }

  void project_attended(const LayerWeights& layer) {
    add_block(layer.attention_output_norm,
              [&](const TensorView& out, const std::optional<ConstTensorView>& addend) {
                modules.linear(attended, layer.attention_output, out, {.residual = addend});
              });
  }

  void apply_mlp(const LayerWeights& layer) {
    const Input input =
        model.mlp == MlpKind::swiglu ? defer(layer.mlp_norm) : Input{normalise(layer.mlp_norm)};
    add_block(layer.mlp_output_norm,
              [&](const TensorView& out, const std::optional<ConstTensorView>& addend) {
                modules.apply_mlp(input, layer, out, addend);
              });
  }
};

}  // namespace

ConstTensorView forward(const Weights& weights, const Batch& batch, KvCache& cache,
                        Activations& activations, StreamView stream) {
  Pass pass{weights, batch, cache, {weights.architecture, activations, stream}};
  const Modules& modules = pass.modules;
  const std::int64_t layers = std::ssize(weights.layers);
  const std::int64_t outputs = batch.output_rows.numel();

  modules.embed(batch.tokens, *weights.token_embedding, pass.residual);
  if (weights.position_embedding != nullptr) {
    modules.embed(batch.positions, *weights.position_embedding, pass.update);
    pass.has_update = true;
  }
  for (std::int64_t index = 0; index < layers; ++index) {
    core::check_interrupt();
    const LayerWeights& layer = weights.layers[index];
    Qkv qkv = modules.split_qkv(pass.project_and_append(index));
    if (index + 1 == layers && outputs == 0) return activations.normed[{0, 0}];
    if (index + 1 == layers && outputs < batch.tokens.numel())
      qkv.q = pass.keep_only_outputs(qkv.q);
    pass.attend(qkv, index);
    pass.project_attended(layer);
    pass.apply_mlp(layer);
  }
  return pass.normalise(weights.outer_norm);
}

ConstTensorView compute_logits(const Weights& weights, const ConstTensorView& hidden_states,
                               Activations& activations, StreamView stream) {
  const TensorView logits = activations.logits[{0, hidden_states.shape[0]}];
  nn::linear(hidden_states, weights.lm_head->packed(), std::nullopt, logits, {},
             activations.workspace, stream);
  return slice(logits, {0, weights.architecture.vocabulary}, 1);
}

ConstTensorView encode(const Weights& weights, const EncoderBatch& batch, Activations& activations,
                       StreamView stream) {
  const Modules modules{weights.architecture, activations, stream};
  const core::Range rows{0, batch.tokens.numel()};
  const TensorView x = activations.residual[rows];
  const TensorView sum = activations.update[rows];
  const TensorView attended = activations.attended[rows];

  modules.embed(batch.tokens, *weights.token_embedding, sum);
  modules.embed(batch.types, *weights.type_embedding, x);
  nn::add(sum, x, sum, stream);
  modules.embed(batch.positions, *weights.position_embedding, x);
  modules.normalise(sum, weights.outer_norm, x, {.residual = x});
  for (const LayerWeights& layer : weights.layers) {
    core::check_interrupt();
    modules.project_qkv({x}, layer, activations.qkv[rows]);
    const auto [q, k, v] = modules.split_qkv(activations.qkv[rows]);
    nn::ragged_attention(modules.heads_of(q), modules.heads_of(k), modules.heads_of(v),
                         batch.queries.starts, modules.heads_of(attended),
                         {.max_queries = batch.queries.most}, activations.workspace, stream);
    modules.linear(attended, layer.attention_output, sum, {.residual = x});
    modules.normalise(sum, layer.attention_norm, x);
    modules.apply_mlp({x}, layer, sum, x);
    modules.normalise(sum, layer.mlp_norm, x);
  }
  return x;
}

}  // namespace griffin::models
