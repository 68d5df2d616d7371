/// wgmma: a warpgroup's asynchronous matrix multiply-accumulate, on Hopper.
#pragma once

#include <cstdint>

#include "core/cuda/ptx/warp.cuh"
#include "core/cuda/ptx/wgmma_shapes.cuh"

namespace griffin::ptx {

inline constexpr int kWgmmaM = 64;
inline constexpr int kWgmmaK = 16;

/// 16-bit values in shared memory, in the 128-byte swizzle of TMA and wgmma: rows of
/// 128 bytes, in which chunk c of 16 bytes lies at position c ^ (row % 8).
template <int kM>
struct alignas(1024) SwizzledTile {
  static constexpr int kRowChunks = 8;
  uint4 chunks[kM][kRowChunks];

  __device__ void* row(int index) { return chunks[index]; }
  __device__ void* chunk(int row, int index) { return &chunks[row][index ^ (row % kRowChunks)]; }

  /// The matrix descriptor of the rows from `first_row` on, a multiple of 8, and their `slice`th 16
  /// columns.
  [[nodiscard]] __device__ std::uint64_t descriptor(int first_row, int slice) const {
    constexpr std::uint64_t kSwizzle128Bytes = std::uint64_t{1} << 62;
    constexpr std::uint64_t kEightRowStride = std::uint64_t{8 * kRowChunks} << 32;
    // In a cluster, the bits above these hold the block's rank.
    const std::uint32_t start = shared_address(chunks[first_row]) % (1U << 18) / sizeof(uint4);
    return kSwizzle128Bytes | kEightRowStride | (start + 2 * slice);
  }
};

/// Moves a descriptor's address by `offset` times 16 bytes. It never carries out of the lower word.
__device__ __forceinline__ std::uint64_t advanced(std::uint64_t descriptor, int offset) {
  return (descriptor >> 32 << 32) | (static_cast<std::uint32_t>(descriptor) + offset);
}

/// Comes before each group of wgmmas, and orders them after other accesses to their registers.
__device__ __forceinline__ void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Starts a group of wgmmas over the whole K of two tiles, from `first_row` of `left`. If
/// `kNMajor`, `right` holds 64 x 64 squares, each with a row for every k.
template <DType kType, bool kNMajor = false, int kM, int kN>
__device__ __forceinline__ void wgmma_tile(Accumulators<kN>& acc, const SwizzledTile<kM>& left,
                                           int first_row, const SwizzledTile<kN>& right, bool add) {
  constexpr int kK = sizeof(left.chunks[0]) / element_size(kType);
  constexpr std::uint64_t kSquareStride = std::uint64_t{kK * SwizzledTile<kN>::kRowChunks} << 16;
  wgmma_fence();
#pragma unroll
  for (int slice = 0; slice < kK / kWgmmaK; ++slice) {
    const std::uint64_t right_slice =
        kNMajor ? right.descriptor(slice * kWgmmaK, 0) | kSquareStride : right.descriptor(0, slice);
    wgmma<kType, kNMajor>(acc, left.descriptor(first_row, slice), right_slice, add || slice > 0);
  }
  wgmma_commit();
}

/// Waits for all but the last `kPending` groups.
template <int kPending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving any use of the accumulators across this point.
template <int kN>
__device__ __forceinline__ void fence_operand(Accumulators<kN>& acc) {
  // A range-for would keep the object that holds them in local memory.
#pragma unroll
  for (int i = 0; i < kN / 2; ++i) asm volatile("" : "+f"(acc.values[i])::"memory");
}

/// Waits for every group, and keeps the compiler from reading the accumulators any earlier.
template <int kN>
__device__ __forceinline__ void wgmma_finish(Accumulators<kN>& acc) {
  wgmma_wait<0>();
  fence_operand(acc);
}

}  // namespace griffin::ptx
