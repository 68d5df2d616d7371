/// What the two GEMV kernels share: their operands and their epilogue.
#pragma once

#include "nn/common/cuda/activations.cuh"
#include "nn/common/cuda/packs.cuh"
#include "nn/dense/gemm.h"

namespace griffin::nn::cuda {

struct GemvOperands {
  explicit GemvOperands(const Gemm& gemm)
      : input(gemm.input),
        weight(gemm.weight.matrix),
        gate(gemm.gate.matrix),
        bias(gemm.bias),
        residual(gemm.residual),
        out(gemm.out),
        epilogue(gemm.epilogue) {}

  ConstMatrix input, weight, gate;
  const void* bias;
  ConstMatrix residual;
  Matrix out;
  Epilogue epilogue;
};

/// One element of `out`. Its constructor loads the bias and residual, whose latency can then hide
/// behind the mainloop.
template <class Element>
class PendingResult {
 public:
  PendingResult() = default;

  __device__ PendingResult(const GemvOperands& operands, int row, std::int64_t column)
      : destination_(row_of<Element>(operands.out, row) + column) {
    if (operands.bias != nullptr) bias_ = static_cast<const Element*>(operands.bias)[column];
    if (operands.residual.data != nullptr) {
      residual_ = row_of<Element>(operands.residual, row)[column];
    }
  }

  [[nodiscard]] __device__ bool exists() const { return destination_ != nullptr; }

  /// With a gate, `sum` is the gate's, and `up_sum()` is called for the other.
  template <class UpSum>
  __device__ __forceinline__ void write(Epilogue epilogue, float sum, const UpSum& up_sum) const {
    float value = sum + float(bias_);
    if (epilogue == Epilogue::swiglu) value = silu(value) * up_sum();
    if (epilogue == Epilogue::silu) value = silu(value);
    if (epilogue == Epilogue::gelu_erf) value = gelu<Element>(value);
    if (epilogue == Epilogue::gelu_tanh) value = gelu_tanh(value);
    if (epilogue == Epilogue::relu) value = relu(value);
    *destination_ = Element(value + float(residual_));
  }

 private:
  Element* destination_ = nullptr;
  Element bias_{};
  Element residual_{};
};

}  // namespace griffin::nn::cuda
