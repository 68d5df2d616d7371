/// Attention's two GEMMs on wgmma, and its TMA copies. Call them only under GRIFFIN_HOPPER_CODE.
#pragma once

#include "core/cuda/ptx/tma.cuh"
#include "core/cuda/ptx/wgmma.cuh"
#include "nn/attention/cuda/kernels.h"

namespace griffin::nn::attend {

inline constexpr int kSlabColumns = 64;

constexpr int slabs_for(int columns) { return (columns + kSlabColumns - 1) / kSlabColumns; }

/// Rows of a head in shared memory, as slabs side by side.
template <int kRows, int kSlabs>
struct HeadTile {
  ptx::SwizzledTile<kRows> slabs[kSlabs];

  /// Starts to copy a box of `kCount` slabs, from `first` on, to `row`. Outside the tensor it is
  /// zeros.
  template <int kCount>
  __device__ void load(const CUtensorMap& map, Position first, int row, ptx::MBarrier& full) {
#pragma unroll
    for (int slab = 0; slab < kCount; ++slab) {
      ptx::tma_load(slabs[slab].row(row), map,
                    {slab * kSlabColumns, first.index, first.head, first.batch}, full);
    }
  }

  /// Starts to copy the first `rows` of `count` slabs out, to the columns from `left` on that lie
  /// inside the tensor.
  __device__ void store(const HeadMaps& maps, Position first, int rows, int left, int count) {
    const bool is_whole = rows >= kRows;
#pragma unroll 1
    for (int row = 0; row < (is_whole ? 1 : rows); ++row) {
#pragma unroll
      for (int slab = 0; slab < count; ++slab) {
        ptx::tma_store(slabs[slab].row(row), is_whole ? maps.whole : maps.piece,
                       {left + slab * kSlabColumns, first.index + row, first.head, first.batch});
      }
    }
    ptx::tma_store_commit();
  }

  /// By a whole warp, so that TMA and wgmma see it.
  __device__ void clear(int row, int end) {
    constexpr int kRowChunks = ptx::SwizzledTile<kRows>::kRowChunks;
#pragma unroll 1
    for (row += ptx::lane_index() / kRowChunks; row < end; row += ptx::kWarpThreads / kRowChunks) {
#pragma unroll
      for (auto& slab : slabs) slab.chunks[row][ptx::lane_index() % kRowChunks] = {};
    }
    ptx::fence_proxy_async();
    __syncwarp();
  }

  /// What the `slice`th 16 columns add to a descriptor, which counts 16 bytes.
  static __device__ constexpr int slice_offset(int slice) {
    return slice / 4 * (sizeof(slabs[0]) / 16) + slice % 4 * 2;
  }
};

/// P, the softmax weights, rounded in pairs. Four pairs are wgmma's A operand for 16 keys.
template <int kKeys>
struct Weights {
  std::uint32_t pairs[kKeys / 4];

  /// As ptx::fence_operand.
  __device__ __forceinline__ void fence() {
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) asm volatile("" : "+r"(pairs[i])::"memory");
  }
};

/// Starts a group: scores = queries·keysᵀ, for the 64 queries from `first_row` on.
template <DType kType, int kHeadDim, int kRows, int kKeys, int kSlabs>
__device__ __forceinline__ void start_qk(ptx::Accumulators<kKeys>& scores,
                                         const HeadTile<kRows, kSlabs>& queries, int first_row,
                                         const HeadTile<kKeys, kSlabs>& keys) {
  const std::uint64_t left = queries.slabs[0].descriptor(first_row, 0);
  const std::uint64_t right = keys.slabs[0].descriptor(0, 0);
  ptx::wgmma_fence();
#pragma unroll
  for (int slice = 0; slice < kHeadDim / ptx::kWgmmaK; ++slice) {
    ptx::wgmma<kType>(scores, ptx::advanced(left, queries.slice_offset(slice)),
                      ptx::advanced(right, keys.slice_offset(slice)), slice > 0);
  }
  ptx::wgmma_commit();
}

/// Starts a group: acc = weights·values, plus the old acc if `add`.
template <DType kType, int kKeys, int kValueDim, int kSlabs>
__device__ __forceinline__ void start_pv(ptx::Accumulators<kValueDim>& acc,
                                         const Weights<kKeys>& weights,
                                         const HeadTile<kKeys, kSlabs>& values, bool add) {
  // V is N-major, so its descriptor also holds the distance between its slabs.
  constexpr std::uint64_t kSlabStride = sizeof(values.slabs[0]) / 16 << 16;
  constexpr int kSliceOffset = ptx::kWgmmaK * ptx::SwizzledTile<kKeys>::kRowChunks;
  const std::uint64_t right = values.slabs[0].descriptor(0, 0) | kSlabStride;
  ptx::wgmma_fence();
#pragma unroll
  for (int slice = 0; slice < kKeys / ptx::kWgmmaK; ++slice) {
    ptx::wgmma_from_registers<kType>(acc, &weights.pairs[4 * slice],
                                     ptx::advanced(right, slice * kSliceOffset), add || slice > 0);
  }
  ptx::wgmma_commit();
}

}  // namespace griffin::nn::attend
