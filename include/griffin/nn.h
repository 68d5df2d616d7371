/// Transformer operators, for inference.
///
/// Shapes and weight layouts are PyTorch's. The operands of a call share one device and one type:
/// float32, float16 or bfloat16. Sums are kept in float32. Any sizes and strides will do, but an
/// operand that the kernels cannot use where it lies is copied on every call.
///
/// With operands on a GPU, a call is queued on `stream` and returns at once, so it can be captured
/// in a CUDA graph. A call that rejects its arguments leaves `out` as it was.
#pragma once

#include <cstdint>
#include <memory>

#include "griffin/buffer.h"
#include "griffin/device.h"
#include "griffin/nn/attention.h"
#include "griffin/nn/elementwise.h"
#include "griffin/nn/reductions.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

namespace detail {
struct WeightAccess;
}

/// A copy of a weight matrix, in the order that its device reads fastest. Keep one to spare many
/// calls from rearranging it. It never changes, so copies share it, and so may threads and streams.
class PackedWeight {
 public:
  /// weight: [out, in]. For a weight stored as [in, out], pass a transposed view.
  /// On a GPU the copy is queued on `stream`.
  explicit PackedWeight(const ConstTensorView& weight, StreamView stream = {});

  // There is no move, which would leave an empty object behind.
  PackedWeight(const PackedWeight&) = default;
  PackedWeight& operator=(const PackedWeight&) = default;

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return memory_->device(); }
  [[nodiscard]] std::int64_t size() const { return memory_->size(); }  ///< In bytes.

 private:
  friend class WeightView;
  Dims shape_;
  DType dtype_;
  std::shared_ptr<const Buffer> memory_;
};

/// A borrowed [out, in] weight matrix: a tensor view converts to one, and so does a PackedWeight.
class WeightView {
 public:
  WeightView(const ConstTensorView& weight) : view_(weight) {}
  WeightView(const TensorView& weight) : view_(weight) {}
  WeightView(const PackedWeight& weight)
      : view_(weight.memory_->data(), weight.dtype(), weight.shape(), weight.device()),
        packed_(true) {}

 private:
  friend struct detail::WeightAccess;
  ConstTensorView view_;
  bool packed_ = false;
};

/// out = (silu(x·gateᵀ) * (x·upᵀ))·downᵀ, the feed-forward block of the Llama family.
/// x, out: [..., hidden]; gate, up: [intermediate, hidden]; down: [hidden, intermediate].
/// `out` may be `x` itself, and otherwise overlaps no input.
void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const Workspace& workspace = {},
                StreamView stream = {});

/// The bytes of workspace that serve `swiglu_mlp` for up to `tokens` rows of x.
/// Copies of strided or unaligned operands are not part of it.
std::int64_t swiglu_mlp_workspace_size(std::int64_t tokens, std::int64_t hidden,
                                       std::int64_t intermediate, DType dtype, Device device);

}  // namespace griffin::nn
