/// The online softmax, on accumulator fragments. Of a warp's 16 rows, lane l holds parts of
/// rows l/4 and l/4 + 8, its two halves, so a row lies in a quad of lanes. Value i is in half
/// i/2 % 2, at column 8(i/4) + 2(l % 4) + i % 2.
#pragma once

#include <cmath>
#include <cstdint>

#include "griffin/tensor.h"
#include "nn/common/cuda/activations.cuh"
#include "nn/common/cuda/packs.cuh"

namespace griffin::nn::attend {

inline constexpr float kLog2E = 1.4426950408889634F;
inline constexpr float kHidden = -INFINITY;

__device__ __forceinline__ int quad_lane() { return threadIdx.x % 4; }
__device__ __forceinline__ int quad_index() { return threadIdx.x % 32 / 4; }

__device__ constexpr int half_of(int i) { return i / 2 % 2; }

/// Of value i in a quad's first lane.
__device__ constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

/// The index of a half's nth value.
__device__ constexpr int value_index(int half, int n) { return n / 2 * 4 + 2 * half + n % 2; }

using cuda::power_of_two;

__device__ __forceinline__ float quad_sum(float value) {
  value += __shfl_xor_sync(~0U, value, 1);
  return value + __shfl_xor_sync(~0U, value, 2);
}

__device__ __forceinline__ float quad_maximum(float value) {
  value = fmaxf(value, __shfl_xor_sync(~0U, value, 1));
  return fmaxf(value, __shfl_xor_sync(~0U, value, 2));
}

/// The largest value in a row. Four chains keep the comparisons from waiting on each other.
template <int kCount>
__device__ __forceinline__ float row_maximum(const float (&values)[kCount], int half) {
  float chains[4];
#pragma unroll
  for (int n = 0; n < kCount / 2; ++n) {
    const float value = values[value_index(half, n)];
    chains[n % 4] = n < 4 ? value : fmaxf(chains[n % 4], value);
  }
  return quad_maximum(fmaxf(fmaxf(chains[0], chains[1]), fmaxf(chains[2], chains[3])));
}

/// Soft-capping, of scaled scores.
template <int kCount>
__device__ __forceinline__ void cap(float (&scores)[kCount], float softcap) {
  const float inverse = 1 / softcap;
#pragma unroll
  for (float& score : scores) score = softcap * tanhf(score * inverse);
}

/// Hides a row's scores from column `end` on.
template <int kCount>
__device__ __forceinline__ void hide_from(float (&scores)[kCount], int half, int end) {
  const int own_end = end - 2 * quad_lane();
#pragma unroll
  for (int n = 0; n < kCount / 2; ++n) {
    const int i = value_index(half, n);
    if (column_of(i) >= own_end) scores[i] = kHidden;
  }
}

/// Hides a row's scores before column `begin`.
template <int kCount>
__device__ __forceinline__ void hide_before(float (&scores)[kCount], int half, int begin) {
  const int own_begin = begin - 2 * quad_lane();
#pragma unroll
  for (int n = 0; n < kCount / 2; ++n) {
    const int i = value_index(half, n);
    if (column_of(i) < own_begin) scores[i] = kHidden;
  }
}

/// What to subtract from scores with this maximum, so that a row of hidden ones gets no NaN.
__device__ __forceinline__ float origin_for(float maximum) {
  return maximum == kHidden ? 0 : maximum;
}

/// What turns accumulators into means: zero for a row with no weights.
__device__ __forceinline__ float normalizer_for(float total) {
  return total == 0 ? 0 : __fdividef(1, total);
}

template <DType kType>
__device__ __forceinline__ std::uint32_t round_pair(float first, float second) {
  return cuda::Pair<core::cuda::Element<kType>>::narrow(first, second);
}

/// Rounds two values into an even column of a row, and the next.
template <DType kType>
__device__ __forceinline__ void store_pair(void* row, int column, float first, float second) {
  if constexpr (kType == DType::float32) {
    static_cast<float2*>(row)[column / 2] = {first, second};
  } else {
    static_cast<std::uint32_t*>(row)[column / 2] = round_pair<kType>(first, second);
  }
}

}  // namespace griffin::nn::attend
