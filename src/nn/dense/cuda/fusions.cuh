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

/// In elements, for a slot within the cache.
__device__ __forceinline__ std::int64_t slot_offset(const FusedCache& cache, unsigned slot,
                                                    unsigned block_size) {
  return slot / block_size * cache.block_stride + slot % block_size * cache.slot_stride;
}

/// One of a column's integers. It is widened only when it is used, so that nothing waits at its
/// load.
class PendingInteger {
 public:
  __device__ __forceinline__ void load(const IntegerColumn& column, std::int64_t row = 0) {
    const auto* const words = static_cast<const std::int32_t*>(column.data) +
                              row * column.stride * (column.is_int64 ? 2 : 1);
    low_ = words[0];
    if (column.is_int64) high_ = words[1];
  }

  [[nodiscard]] __device__ __forceinline__ std::int64_t value(const IntegerColumn& column) const {
    return column.is_int64 ? std::int64_t{high_} << 32 | static_cast<std::uint32_t>(low_) : low_;
  }

 private:
  std::int32_t low_ = 0;
  std::int32_t high_ = 0;
};

/// As PendingResult, for an element of a head. Its angle and its slot can hide behind the mainloop.
/// It keeps no reference to a kernel's arguments, which the compiler would then read from global
/// memory.
template <class Element>
class PendingHead {
 public:
  PendingHead() = default;

  /// It reads no operand, so it may come before the PDL wait.
  __device__ PendingHead(const FusedHeads& heads, int column) : column_(column) {
    const int element = column % heads.head_dim;
    const int pairs = heads.head_dim / 2;
    const int kv_head = column / heads.head_dim - heads.heads;
    is_second_ = element >= pairs;
    is_key_ = kv_head < heads.kv_heads;
    if (heads.frequencies != nullptr && is_key_) pair_ = element - (is_second_ ? pairs : 0);
    if (kv_head < 0) return;
    const auto place_in = [&](const FusedCache& cache, int head) {
      return static_cast<Element*>(cache.data) + element * cache.element_stride +
             head * cache.head_stride;
    };
    cached_ =
        is_key_ ? place_in(heads.keys, kv_head) : place_in(heads.values, kv_head - heads.kv_heads);
  }

  [[nodiscard]] __device__ bool exists() const { return column_ >= 0; }

  /// It only starts the loads.
  __device__ __forceinline__ void load(const GemvOperands& operands, const FusedHeads& heads) {
    slot_.load(heads.slot);
    if (operands.bias != nullptr) bias_ = static_cast<const Element*>(operands.bias)[column_];
    if (pair_ < 0) return;
    position_.load(heads.position);
    frequency_ = heads.frequencies[pair_];
  }

  /// Between `load` and `write`. It waits for those loads.
  __device__ __forceinline__ void prepare(const FusedHeads& heads) {
    sine_and_cosine(static_cast<float>(position_.value(heads.position)) * frequency_, sine_,
                    cosine_);
    sine_ *= is_second_ ? -heads.scale : heads.scale;
    cosine_ *= heads.scale;
    const std::int64_t slot = slot_.value(heads.slot);
    if (slot < 0 || slot >= heads.capacity) cached_ = nullptr;
    if (cached_ == nullptr) return;
    cached_ += is_key_ ? slot_offset(heads.keys, slot, heads.block_size)
                       : slot_offset(heads.values, slot, heads.block_size);
  }

  /// `exchange(value)` returns the value of the element that is half a head away.
  template <class Exchange>
  __device__ __forceinline__ void write(const GemvOperands& operands, float sum,
                                        const Exchange& exchange) const {
    float value = sum + float(bias_);
    float other = exchange(value);
    if (pair_ >= 0) rotate_pair(value, other, sine_, cosine_);
    static_cast<Element*>(operands.out.data)[column_] = Element(value);
    if (cached_ != nullptr) *cached_ = Element(value);
  }

 private:
  int column_ = -1;
  int pair_ = -1;              ///< Negative if it does not turn.
  bool is_second_ = false;     ///< Of its pair.
  bool is_key_ = false;        ///< Or a query.
  Element* cached_ = nullptr;  ///< In slot 0, until `prepare`. Null if it is not appended.
  PendingInteger slot_;
  PendingInteger position_;
  float frequency_ = 0;
  Element bias_{};
  float sine_ = 0;
  float cosine_ = 1;
};

}  // namespace griffin::nn::cuda
