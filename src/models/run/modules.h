#pragma once

#include <optional>

#include "core/slice.h"
#include "griffin/nn.h"
#include "models/run/activations.h"
#include "models/run/weights.h"

namespace griffin::models {

using core::slice;

/// A product's input, with the norm that is still to be applied to it.
struct Input {
  ConstTensorView x;
  std::optional<nn::InputNorm> norm{};
};

/// [tokens, heads · head_dim] each.
struct Qkv {
  TensorView q;
  TensorView k;
  TensorView v;
};

std::optional<ConstTensorView> view_if_any(const Parameter* bias);

/// The parts that decoders and encoders share, as calls of the public operators.
struct Modules {
  const Architecture& model;
  Activations& scratch;
  StreamView stream;

  /// [tokens, heads · head_dim] as [tokens, heads, head_dim].
  [[nodiscard]] TensorView heads_of(const TensorView& matrix) const;

  void embed(const ConstTensorView& ids, const Parameter& table, const TensorView& out) const;
  void linear(const ConstTensorView& x, const LinearWeights& layer, const TensorView& out,
              const nn::LinearOptions& options = {}) const;
  void normalise(const ConstTensorView& x, const NormWeights& norm, const TensorView& out,
                 nn::NormOptions options = {}) const;

  /// The columns of a fused projection's result.
  [[nodiscard]] Qkv split_qkv(const TensorView& all) const;

  void project_qkv(const Input& input, const LayerWeights& layer, const TensorView& out) const;

  /// Only SwiGLU takes a norm.
  void apply_mlp(const Input& input, const LayerWeights& layer, const TensorView& out,
                 const std::optional<ConstTensorView>& residual = {}) const;
};

}  // namespace griffin::models
