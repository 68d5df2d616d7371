/// Matrix products and the layers made of them. griffin/nn.h has the rules that all share.
///
/// `linear`, `ffn` and `swiglu_mlp` also take float32 activations with weights of one 16-bit type.
/// A bias may then have either type. The CPU reads such weights as they are; a GPU widens them on
/// every call.
///
/// Each `_workspace_size` gives the bytes that serve its operator for up to that many rows of the
/// first operand, with weights of type `dtype`. Copies of strided or unaligned operands are not
/// part of it. With a quantised weight, a call borrows whatever the workspace lacks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "griffin/buffer.h"
#include "griffin/device.h"
#include "griffin/nn/elementwise.h"
#include "griffin/nn/quantization.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

namespace detail {
struct Quantized;
struct WeightAccess;
}  // namespace detail

/// A copy of a weight matrix, in the order that its device reads fastest. Keep one to spare many
/// calls from rearranging it. It never changes, so copies share it, and so may threads and streams.
class PackedWeight {
 public:
  /// weight: [out, in]. For a weight stored as [in, out], pass a transposed view.
  /// On a GPU the copy is queued on `stream`.
  explicit PackedWeight(const ConstTensorView& weight, StreamView stream = {});

  /// A quantised copy, on the device of `weight` and with its `dtype`. It waits for `stream`, and
  /// throws if a weight is not finite.
  static PackedWeight quantize(const ConstTensorView& weight, const QuantizeOptions& options,
                               StreamView stream = {});

  /// Keeps `values` exactly. It pairs with the activations that a plain weight of `dtype` would.
  /// It waits for `stream`.
  static PackedWeight from_quantized(const QuantizedValues& values, DType dtype, Device device,
                                     StreamView stream = {});

  // There is no move, which would leave an empty object behind.
  PackedWeight(const PackedWeight&) = default;
  PackedWeight& operator=(const PackedWeight&) = default;

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return memory_->device(); }
  [[nodiscard]] std::int64_t size() const { return memory_->size(); }  ///< In bytes.
  [[nodiscard]] std::optional<Quantization> quantization() const;

 private:
  friend class WeightView;
  PackedWeight(const Dims& shape, DType dtype, Buffer memory, detail::Quantized quantized);

  Dims shape_;
  DType dtype_;
  std::shared_ptr<const Buffer> memory_;
  std::shared_ptr<const detail::Quantized> quantized_;
};

/// A borrowed [out, in] weight matrix: a tensor view converts to one, and so does a PackedWeight.
class WeightView {
 public:
  WeightView(const ConstTensorView& weight) : view_(weight) {}
  WeightView(const TensorView& weight) : view_(weight) {}
  WeightView(const PackedWeight& weight)
      : view_(weight.memory_->data(), weight.dtype(), weight.shape(), weight.device()),
        packed_(true),
        quantized_(weight.quantized_.get()) {
    // Codes take less room than the shape says, and must not seem to overlap what follows them.
    if (quantized_ != nullptr) view_.strides = {0, 0};
  }

  [[nodiscard]] const Dims& shape() const { return view_.shape; }
  [[nodiscard]] DType dtype() const { return view_.dtype; }

 private:
  friend struct detail::WeightAccess;
  ConstTensorView view_;
  bool packed_ = false;
  const detail::Quantized* quantized_ = nullptr;
};

/// `embedding` from a packed table, so that one copy serves a model's tied input and output.
void embedding(const ConstTensorView& ids, const PackedWeight& weight, const TensorView& out,
               StreamView stream = {});

/// The values of a quantised weight, rounded to the floating-point type of `out`: [out, in].
void dequantize(const PackedWeight& weight, const TensorView& out, StreamView stream = {});

/// out = a·b, as in NumPy. a: [..., M, K]; b: [..., K, N]; out: [..., M, N], overlapping neither.
/// The batch dimensions broadcast. An operand may also be [K], and `out` then lacks its M or N.
void matmul(const ConstTensorView& a, const ConstTensorView& b, const TensorView& out,
            const Workspace& workspace = {}, StreamView stream = {});

/// `rows` is the product of all dimensions of `a` but the last.
std::int64_t matmul_workspace_size(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                                   DType dtype, Device device);

enum class Activation : std::uint8_t {
  none,
  silu,
  gelu,       ///< GeluApproximation::none
  gelu_tanh,  ///< GeluApproximation::tanh
  relu,
};

/// Makes an operator read `rms_norm(x, weight)` in place of x. For one row and packed weights,
/// Hopper does that within the product's kernel.
struct InputNorm {
  ConstTensorView weight;  ///< [in], of x's type.
  float eps = 1e-5F;
};

/// The bytes that an InputNorm adds to its operator's workspace. `dtype` is that of x.
std::int64_t input_norm_workspace_size(std::int64_t tokens, std::int64_t in_features, DType dtype);

struct LinearOptions {
  Activation activation = Activation::none;
  /// Added after the activation. It has the shape of `out`, and may be `out` itself.
  std::optional<ConstTensorView> residual{};
  std::optional<InputNorm> norm{};
};

/// out = activation(x·weightᵀ + bias) + residual
/// x: [..., in]; weight: [out, in]; bias: [out]; out: [..., out], overlapping none of those.
void linear(const ConstTensorView& x, const WeightView& weight,
            const std::optional<ConstTensorView>& bias, const TensorView& out,
            const LinearOptions& options = {}, const Workspace& workspace = {},
            StreamView stream = {});

std::int64_t linear_workspace_size(std::int64_t tokens, std::int64_t in_features,
                                   std::int64_t out_features, DType dtype, Device device);

struct FfnOptions {
  GeluApproximation approximate = GeluApproximation::none;  ///< For Activation::gelu.
  /// Added last. It has the shape of `out`, and may be `out` itself.
  std::optional<ConstTensorView> residual{};
  Activation activation = Activation::gelu;
};

/// out = activation(x·w1ᵀ + b1)·w2ᵀ + b2 + residual, the feed-forward block of GPT-2, BERT and OPT.
/// x, out: [..., hidden]; w1: [intermediate, hidden]; w2: [hidden, intermediate].
/// `out` may be `x` itself, and overlaps no weight or bias.
void ffn(const ConstTensorView& x, const WeightView& w1, const std::optional<ConstTensorView>& b1,
         const WeightView& w2, const std::optional<ConstTensorView>& b2, const TensorView& out,
         const FfnOptions& options = {}, const Workspace& workspace = {}, StreamView stream = {});

std::int64_t ffn_workspace_size(std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate,
                                DType dtype, Device device);

/// out = (silu(x·gateᵀ) * (x·upᵀ))·downᵀ, the feed-forward block of the Llama family.
/// x, out: [..., hidden]; gate, up: [intermediate, hidden]; down: [hidden, intermediate].
/// `out` may be `x` itself, and otherwise overlaps no input.
void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const Workspace& workspace = {},
                StreamView stream = {});

struct SwigluOptions {
  /// Added last. It has the shape of `out`, and may be `out` itself.
  std::optional<ConstTensorView> residual{};
  std::optional<InputNorm> norm{};
};

/// With both options, and `x` as the residual and `out`, it is a whole block of a decoder.
void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const SwigluOptions& options,
                const Workspace& workspace, StreamView stream);

std::int64_t swiglu_mlp_workspace_size(std::int64_t tokens, std::int64_t hidden,
                                       std::int64_t intermediate, DType dtype, Device device);

}  // namespace griffin::nn
