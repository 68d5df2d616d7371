/// Attention's two products on wgmma, and its copies. Call them only under GRIFFIN_HOPPER_CODE.
#pragma once

#include "core/cuda/ptx/wgmma.cuh"
#include "nn/attention/problem.h"

namespace griffin::nn::attend {

inline constexpr int kSlabColumns = 64;

/// Rows of a head in shared memory, as slabs side by side.
template <int kRows, int kSize>
struct HeadTile {
  hopper::SwizzledTile<kRows> slabs[kSize / kSlabColumns];

  /// Starts to copy the rows from `first` on. Those outside the tensor, at either end, are zeros.
  __device__ void load(const CUtensorMap& map, Position first, hopper::Barrier& filled) {
#pragma unroll
    for (int slab = 0; slab < kSize / kSlabColumns; ++slab) {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(hopper::shared_address(&slabs[slab])),
          "l"(&map), "r"(slab * kSlabColumns), "r"(first.index), "r"(first.head), "r"(first.batch),
          "r"(filled.address())
          : "memory");
    }
  }

  /// Starts to copy out the rows that lie inside the tensor.
  __device__ void store(const CUtensorMap& map, Position first) const {
#pragma unroll
    for (int slab = 0; slab < kSize / kSlabColumns; ++slab) {
      asm volatile(
          "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group"
          " [%1, {%2, %3, %4, %5}], [%0];" ::"r"(hopper::shared_address(&slabs[slab])),
          "l"(&map), "r"(slab * kSlabColumns), "r"(first.index), "r"(first.head), "r"(first.batch)
          : "memory");
    }
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  }

  /// What the `slice`th 16 columns add to a descriptor, which counts 16 bytes.
  static __device__ constexpr int slice_offset(int slice) {
    return slice / 4 * (sizeof(slabs[0]) / 16) + slice % 4 * 2;
  }
};

/// Moves a descriptor's address, which never carries out of the lower word.
__device__ __forceinline__ std::uint64_t advanced(std::uint64_t descriptor, int offset) {
  return (descriptor >> 32 << 32) | (static_cast<std::uint32_t>(descriptor) + offset);
}

/// Softmax weights rounded in pairs. Four pairs are wgmma's left operand for 16 keys.
template <int kKeys>
struct Weights {
  std::uint32_t pairs[kKeys / 4];
};

/// Keeps the compiler from moving any use of the sums across this point.
template <int kWidth>
__device__ __forceinline__ void pin(hopper::Sums<kWidth>& sums) {
#pragma unroll
  for (int i = 0; i < kWidth / 2; ++i) asm volatile("" : "+f"(sums.values[i])::"memory");
}

template <int kKeys>
__device__ __forceinline__ void pin(Weights<kKeys>& weights) {
#pragma unroll
  for (int i = 0; i < kKeys / 4; ++i) asm volatile("" : "+r"(weights.pairs[i])::"memory");
}

/// Starts a group: scores = queries·keysᵀ, for the 64 queries from `first_row` on.
template <DType kType, int kRows, int kKeys, int kSize>
__device__ __forceinline__ void start_scores(hopper::Sums<kKeys>& scores,
                                             const HeadTile<kRows, kSize>& queries, int first_row,
                                             const HeadTile<kKeys, kSize>& keys) {
  const std::uint64_t left = queries.slabs[0].descriptor(first_row, 0);
  const std::uint64_t right = keys.slabs[0].descriptor(0, 0);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int slice = 0; slice < kSize / hopper::kWgmmaDepth; ++slice) {
    hopper::start_product<kType>(scores, advanced(left, queries.slice_offset(slice)),
                                 advanced(right, keys.slice_offset(slice)), slice > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Starts a group: sums = weights·values, plus the old sums if `add`.
template <DType kType, int kKeys, int kSize>
__device__ __forceinline__ void start_weighted_sums(hopper::Sums<kSize>& sums,
                                                    const Weights<kKeys>& weights,
                                                    const HeadTile<kKeys, kSize>& values,
                                                    bool add) {
  // Read along its rows, an operand also names the distance between its slabs.
  constexpr std::uint64_t kSlabStride = sizeof(values.slabs[0]) / 16 << 16;
  constexpr int kSliceOffset = hopper::kWgmmaDepth * hopper::SwizzledTile<kKeys>::kRowChunks;
  const std::uint64_t right = values.slabs[0].descriptor(0, 0) | kSlabStride;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int slice = 0; slice < kKeys / hopper::kWgmmaDepth; ++slice) {
    hopper::start_register_product<kType>(sums, &weights.pairs[4 * slice],
                                          advanced(right, slice * kSliceOffset), add || slice > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

}  // namespace griffin::nn::attend
