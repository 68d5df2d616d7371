/// The prologue and the epilogue that do a product's Fusions.
#pragma once

#include "nn/common/cuda/rotation.cuh"
#include "nn/dense/cuda/gemv_operands.cuh"
#include "nn/dense/fusions.h"

namespace griffin::nn::cuda {

// RMSNorm's scale is one number, so it can wait for the sums: no thread needs the whole row first.

/// Adds the inputs' squares to `squares`, and then multiplies them by the norm's weights.
template <int kCount>
__device__ __forceinline__ void weigh(Floats<kCount>& inputs, const Floats<kCount>& weights,
                                      float& squares) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    squares = fmaf(inputs[i], inputs[i], squares);
    inputs[i] *= weights[i];
  }
}

/// What the sums of weighed inputs are still to be multiplied by.
__device__ __forceinline__ float norm_scale(const FusedNorm& norm, float mean_square) {
  return norm.weight == nullptr ? 1 : rsqrtf(mean_square + norm.eps);
}

/// As PendingResult, for an element of a head. Its angle and its slot can hide behind the mainloop.
template <class Element>
class PendingHead {
 public:
  /// It reads no operand, so it may come before the PDL wait.
  __device__ PendingHead(const GemvOperands& operands, const FusedHeads& heads, int column)
      : operands_(operands), heads_(heads), column_(column) {
    const int head = column / heads.head_dim;
    const int element = column % heads.head_dim;
    const int pairs = heads.head_dim / 2;
    const int kv_head = head - heads.heads;
    is_second_ = element >= pairs;
    if (heads.frequencies != nullptr && kv_head < heads.kv_heads) {
      frequency_ = heads.frequencies + element - (is_second_ ? pairs : 0);
    }
    if (kv_head < 0) return;
    const bool is_key = kv_head < heads.kv_heads;
    const FusedCache& cache = is_key ? heads.keys : heads.values;
    cached_ = static_cast<Element*>(cache.data) + element * cache.element_stride +
              (kv_head - (is_key ? 0 : heads.kv_heads)) * cache.head_stride;
    block_stride_ = cache.block_stride;
    slot_stride_ = cache.slot_stride;
  }

  __device__ __forceinline__ void load() {
    const std::int64_t slot = heads_.slot[0];
    const std::int64_t position = frequency_ == nullptr ? 0 : heads_.position[0];
    const float frequency = frequency_ == nullptr ? 0 : *frequency_;
    if (operands_.bias != nullptr) bias_ = static_cast<const Element*>(operands_.bias)[column_];
    sine_and_cosine(static_cast<float>(position) * frequency, sine_, cosine_);
    if (slot < 0 || slot >= heads_.capacity) cached_ = nullptr;
    const auto block = static_cast<unsigned>(slot) / heads_.block_size;
    offset_ = block * block_stride_ + (slot - block * heads_.block_size) * slot_stride_;
  }

  /// `exchange(value)` returns the value of the element that is half a head away.
  template <class Exchange>
  __device__ __forceinline__ void write(float sum, const Exchange& exchange) const {
    float value = sum + float(bias_);
    float other = exchange(value);
    if (frequency_ != nullptr) {
      rotate_pair(value, other, (is_second_ ? -sine_ : sine_) * heads_.scale,
                  cosine_ * heads_.scale);
    }
    static_cast<Element*>(operands_.out.data)[column_] = Element(value);
    if (cached_ != nullptr) cached_[offset_] = Element(value);
  }

 private:
  const GemvOperands& operands_;
  const FusedHeads& heads_;
  int column_;
  bool is_second_;                    ///< Of its pair.
  const float* frequency_ = nullptr;  ///< Null if it does not turn.
  Element* cached_ = nullptr;         ///< In slot 0. Null if it is not appended.
  std::int64_t block_stride_ = 0;
  std::int64_t slot_stride_ = 0;
  std::int64_t offset_ = 0;
  Element bias_{};
  float sine_ = 0;
  float cosine_ = 1;
};

}  // namespace griffin::nn::cuda
