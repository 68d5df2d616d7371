#include "models/run/forward.h"

#include <utility>

#include "core/interrupt.h"
#include "models/run/modules.h"

namespace griffin::models {
namespace {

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

  /// With `add_update`, the same kernel first adds `update` to the residual stream.
  [[nodiscard]] TensorView normalise(const NormWeights& norm, bool add_update) const {
    const TensorView normed = scratch.normed[{0, residual.shape[0]}];
    modules.normalise(residual, norm, normed,
                      add_update ? nn::NormOptions{.residual = update, .residual_out = residual}
                                 : nn::NormOptions{});
    return normed;
  }

  /// [tokens, some heads · head_dim] as [1, heads, tokens, head_dim].
  [[nodiscard]] TensorView as_one_sequence(const TensorView& matrix) const {
    return {matrix.data,
            matrix.dtype,
            {1, matrix.shape[1] / model.head_dim, matrix.shape[0], model.head_dim},
            {0, model.head_dim, matrix.strides[0], 1},
            matrix.device};
  }

  void turn(const TensorView& heads, int rope) const {
    const TensorView x = as_one_sequence(heads);
    nn::rope(x, {batch.positions.data, DType::int32, {1, heads.shape[0]}, heads.device},
             weights.rope_frequencies(rope), x, nn::RopeOptions{.scale = model.ropes[rope].scale},
             modules.stream);
  }

  [[nodiscard]] Qkv project_and_append(const ConstTensorView& x, std::int64_t index) const {
    const LayerWeights& layer = weights.layers[index];
    const auto [q, k, v] = modules.project_qkv(x, layer);
    if (const std::optional<int> rope = model.layers[index].rope; rope && layer.qkv.size() == 1) {
      turn(slice(q, {0, model.q_width() + model.kv_width()}, 1), *rope);
    } else if (rope) {
      turn(q, *rope);
      turn(k, *rope);
    }
    nn::append_paged_kv(modules.heads_of(k), modules.heads_of(v), batch.slots, cache.keys(index),
                        cache.values(index), modules.stream);
    return {q, k, v};
  }

  /// Gathers the outputs' rows into memory that is idle, and returns their queries.
  TensorView keep_only_outputs(const TensorView& q) {
    const core::Range rows{0, batch.output_rows.numel()};
    const TensorView kept = scratch.attended[rows];
    nn::embedding(batch.output_rows, q, kept, modules.stream);
    nn::embedding(batch.output_rows, residual, scratch.update[rows], modules.stream);
    residual = scratch.update[rows];
    update = scratch.residual[rows];
    attended = scratch.qkv.part(rows.size(), {0, model.q_width()});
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
    nn::paged_attention(
        modules.heads_of(qkv.q), cache.keys(index), cache.values(index), queries.starts,
        batch.key_lengths, batch.block_table, modules.heads_of(attended),
        {.causal = true, .scale = scale, .window = window, .max_queries = queries.most},
        scratch.workspace, modules.stream);
  }

  /// Returns whether it left its result in `update`, and not yet in the residual stream.
  [[nodiscard]] bool project_attended(const LayerWeights& layer) const {
    if (layer.attention_output_norm.weight == nullptr) {
      modules.linear(attended, layer.attention_output, residual, {.residual = residual});
      return false;
    }
    modules.linear(attended, layer.attention_output, update);
    modules.normalise(update, layer.attention_output_norm, update);
    return true;
  }
};

}  // namespace

ConstTensorView forward(const Weights& weights, const Batch& batch, KvCache& cache,
                        Activations& activations, StreamView stream) {
  Pass pass{weights, batch, cache, {weights.architecture, activations, stream}};
  const Modules& modules = pass.modules;
  const std::int64_t layers = std::ssize(weights.layers);
  const std::int64_t outputs = batch.output_rows.numel();
  const bool has_positions = weights.position_embedding != nullptr;

  modules.embed(batch.tokens, *weights.token_embedding, pass.residual);
  if (has_positions) modules.embed(batch.positions, *weights.position_embedding, pass.update);
  for (std::int64_t index = 0; index < layers; ++index) {
    core::check_interrupt();
    const LayerWeights& layer = weights.layers[index];
    Qkv qkv = pass.project_and_append(
        pass.normalise(layer.attention_norm, index > 0 || has_positions), index);
    if (index + 1 == layers && outputs == 0) return activations.normed[{0, 0}];
    if (index + 1 == layers && outputs < batch.tokens.numel())
      qkv.q = pass.keep_only_outputs(qkv.q);
    pass.attend(qkv, index);
    const bool has_update = pass.project_attended(layer);
    modules.apply_mlp(pass.normalise(layer.mlp_norm, has_update), layer, pass.update);
    if (layer.mlp_output_norm.weight != nullptr) {
      modules.normalise(pass.update, layer.mlp_output_norm, pass.update);
    }
  }
  return pass.normalise(weights.outer_norm, true);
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
    const auto [q, k, v] = modules.project_qkv(x, layer);
    nn::ragged_attention(modules.heads_of(q), modules.heads_of(k), modules.heads_of(v),
                         batch.queries.starts, modules.heads_of(attended),
                         {.max_queries = batch.queries.most}, activations.workspace, stream);
    modules.linear(attended, layer.attention_output, sum, {.residual = x});
    modules.normalise(sum, layer.attention_norm, x);
    modules.apply_mlp(x, layer, sum, x);
    modules.normalise(sum, layer.mlp_norm, x);
  }
  return x;
}

}  // namespace griffin::models
