/// An all-reduce along x, always in the same order. CUB's BlockReduce needs the block's size at
/// compile time, and gives the result to one thread; here the row's length sets it.
#pragma once

#include <cstring>

namespace griffin::nn::reductions {

inline constexpr int kWarpThreads = 32;

/// A slot for each warp of a block. Each reduction of a kernel has its own, and so one barrier.
template <class Value>
using WarpSlots = Value[kWarpThreads];

template <class Value>
__device__ __forceinline__ Value exchange(Value value, int lane_mask) {
  unsigned words[sizeof(Value) / sizeof(unsigned)];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_xor_sync(~0U, word, lane_mask);
  memcpy(&value, words, sizeof value);
  return value;
}

/// Every thread of the block calls it and gets its row's result. blockDim.x is a power of two up
/// to a warp, or else whole warps with blockDim.y = 1.
template <class Value, class Combine>
__device__ __forceinline__ Value reduce(Value value, WarpSlots<Value>& slots, Combine combine) {
#pragma unroll
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    const Value other = exchange(value, distance);
    if (distance < blockDim.x) value = combine(value, other);
  }
  if (blockDim.x <= kWarpThreads) return value;
  if (threadIdx.x % kWarpThreads == 0) slots[threadIdx.x / kWarpThreads] = value;
  __syncthreads();
  value = slots[0];
#pragma unroll 4
  for (int warp = 1; warp < blockDim.x / kWarpThreads; ++warp) value = combine(value, slots[warp]);
  return value;
}

template <class Value>
__device__ __forceinline__ Value total(Value value, WarpSlots<Value>& slots) {
  return reduce(value, slots, [](Value left, Value right) { return left + right; });
}

}  // namespace griffin::nn::reductions
