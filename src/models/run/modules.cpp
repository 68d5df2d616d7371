#include "models/run/modules.h"

namespace griffin::models {

std::optional<ConstTensorView> view_if_any(const Parameter* bias) {
  if (bias == nullptr) return std::nullopt;
  return bias->plain();
}

TensorView Modules::heads_of(const TensorView& matrix) const {
  return {matrix.data,
          matrix.dtype,
          {matrix.shape[0], matrix.shape[1] / model.head_dim, model.head_dim},
          {matrix.strides[0], model.head_dim, 1},
          matrix.device};
}

void Modules::embed(const ConstTensorView& ids, const Parameter& table,
                    const TensorView& out) const {
  if (table.is_packed()) return nn::embedding(ids, table.packed(), out, stream);
  nn::embedding(ids, table.plain(), out, stream);
}

void Modules::linear(const ConstTensorView& x, const LinearWeights& layer, const TensorView& out,
                     const nn::LinearOptions& options) const {
  nn::linear(x, layer.weight->packed(), view_if_any(layer.bias), out, options, scratch.workspace,
             stream);
}

void Modules::normalise(const ConstTensorView& x, const NormWeights& norm, const TensorView& out,
                        nn::NormOptions options) const {
  options.eps = norm.eps;
  if (model.norm == NormKind::layer_norm) {
    nn::layer_norm(x, norm.weight->plain(), view_if_any(norm.bias), out, options, stream);
  } else {
    nn::rms_norm(x, norm.weight->plain(), out, options, stream);
  }
}

Qkv Modules::split_qkv(const TensorView& all) const {
  const std::int64_t k = model.q_width();
  const std::int64_t v = k + model.kv_width();
  return {slice(all, {0, k}, 1), slice(all, {k, v}, 1), slice(all, {v, model.qkv_width()}, 1)};
}

void Modules::project_qkv(const Input& input, const LayerWeights& layer,
                          const TensorView& out) const {
  core::Range columns{};
  for (const LinearWeights& part : layer.qkv) {
    columns = {columns.end, columns.end + part.weight->packed().shape()[0]};
    linear(input.x, part, slice(out, columns, 1), {.norm = input.norm});
  }
}

void Modules::apply_mlp(const Input& input, const LayerWeights& layer, const TensorView& out,
                        const std::optional<ConstTensorView>& residual) const {
  const ConstTensorView& x = input.x;
  const nn::PackedWeight& up = layer.up.weight->packed();
  const nn::PackedWeight& down = layer.down.weight->packed();
  if (model.mlp == MlpKind::gelu) {
    return nn::ffn(x, up, view_if_any(layer.up.bias), down, view_if_any(layer.down.bias), out,
                   {.approximate = model.gelu, .residual = residual}, scratch.workspace, stream);
  }
  if (model.mlp == MlpKind::swiglu) {
    return nn::swiglu_mlp(x, layer.gate.weight->packed(), up, down, out,
                          {.residual = residual, .norm = input.norm}, scratch.workspace, stream);
  }
  const std::int64_t wide = model.intermediate;
  const TensorView both = scratch.gate_up[{0, x.shape[0]}];
  const TensorView gated = scratch.gated[{0, x.shape[0]}];
  if (layer.gate.weight == nullptr) {
    linear(x, layer.up, both);
  } else {
    linear(x, layer.gate, slice(both, {0, wide}, 1));
    linear(x, layer.up, slice(both, {wide, 2 * wide}, 1));
  }
  nn::gelu_tanh_mul(slice(both, {0, wide}, 1), slice(both, {wide, 2 * wide}, 1), gated, stream);
  linear(gated, layer.down, out, {.residual = residual});
}

}  // namespace griffin::models
