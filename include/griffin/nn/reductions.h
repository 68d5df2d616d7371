/// Variance, pooling, and the operators that normalise the last dimension. griffin/nn.h has the
/// rules that all share.
#pragma once

#include <cstdint>
#include <optional>

#include "griffin/buffer.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

struct VarianceOptions {
  std::int64_t ddof = 1;  ///< The sum of squared deviations is divided by n - ddof.
};

/// The variance of all n elements of x, or 0 if n is at most 1 or at most ddof.
/// out: one element, of x's type or float32.
void variance(const ConstTensorView& x, const TensorView& out, const VarianceOptions& options = {},
              const Workspace& workspace = {}, StreamView stream = {});

/// The bytes of workspace that serve `variance` for up to `count` elements.
std::int64_t variance_workspace_size(std::int64_t count, DType dtype, Device device);

struct NormOptions {
  float eps = 1e-5F;
  /// If given, what is normalised is x + residual, rounded as `add` would round it.
  std::optional<ConstTensorView> residual{};
  /// Receives that sum. It may be `x` or `residual` itself, but not `out`.
  std::optional<TensorView> residual_out{};
};

/// out = (x - mean) / sqrt(variance + eps) * weight + bias, over each row, with ddof 0.
/// x, out: [..., columns]; weight, bias: [columns]. `out` may be `x` or the residual itself.
void layer_norm(const ConstTensorView& x, const std::optional<ConstTensorView>& weight,
                const std::optional<ConstTensorView>& bias, const TensorView& out,
                const NormOptions& options = {}, StreamView stream = {});

/// out = x / sqrt(mean(x²) + eps) * weight. The operands are like `layer_norm`'s.
void rms_norm(const ConstTensorView& x, const std::optional<ConstTensorView>& weight,
              const TensorView& out, const NormOptions& options = {}, StreamView stream = {});

/// out = exp(x) / sum(exp(x)), over each row. A row that is all -inf gives zeros.
/// x, out: [..., columns]. `out` may be `x` itself.
void softmax(const ConstTensorView& x, const TensorView& out, StreamView stream = {});

/// The modes of sentence-transformers.
enum class Pooling : std::uint8_t {
  first,
  last,
  max,
  mean,
  mean_sqrt_length,  ///< The sum, divided by the root of the count.
  weighted_mean,     ///< Token i, from 1, has weight i.
};

/// Makes one row of each sequence of a ragged batch, and zeros of an empty one. x: [tokens,
/// columns]; starts: int32 or int64 [sequences + 1], clamped into x; out: float32 [sequences,
/// columns].
void pool(const ConstTensorView& x, const ConstTensorView& starts, const TensorView& out,
          Pooling pooling, StreamView stream = {});

}  // namespace griffin::nn
