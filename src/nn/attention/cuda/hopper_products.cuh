/// Attention's two products on wgmma, and its copies. Call them only under GRIFFIN_HOPPER_CODE.
#pragma once

#include "nn/attention/problem.h"
#include "nn/cuda/hopper/wgmma.cuh"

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

// An asm statement has to spell out every register.
// clang-format off
#define GRIFFIN_FIRST_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GRIFFIN_NEXT_32 \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GRIFFIN_SUMS_4(i) \
  "+f"(sums.values[i]), "+f"(sums.values[i + 1]), "+f"(sums.values[i + 2]), "+f"(sums.values[i + 3])
#define GRIFFIN_SUMS_16(i) \
  GRIFFIN_SUMS_4(i), GRIFFIN_SUMS_4(i + 4), GRIFFIN_SUMS_4(i + 8), GRIFFIN_SUMS_4(i + 12)
#define GRIFFIN_SUMS_32(i) GRIFFIN_SUMS_16(i), GRIFFIN_SUMS_16(i + 16)
#define GRIFFIN_INPUTS \
  "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(int{add})
#define GRIFFIN_WGMMA_64(type)                                                             \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %37, 0;"                                \
               "  wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type               \
               "  {" GRIFFIN_FIRST_32 "}, {%32, %33, %34, %35}, %36, add, 1, 1, 1; }"      \
               : GRIFFIN_SUMS_32(0) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_128(type)                                                            \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %69, 0;"                                \
               "  wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type              \
               "  {" GRIFFIN_FIRST_32 ", " GRIFFIN_NEXT_32 "},"                            \
               "  {%64, %65, %66, %67}, %68, add, 1, 1, 1; }"                              \
               : GRIFFIN_SUMS_32(0), GRIFFIN_SUMS_32(32) : GRIFFIN_INPUTS)
// clang-format on

/// Starts sums = left·right, plus the old sums if `add`. left: 64 x 16, in registers.
template <DType kType, int kSize>
__device__ __forceinline__ void start_register_product(hopper::Sums<kSize>& sums,
                                                       const std::uint32_t* left,
                                                       std::uint64_t right, bool add) {
  static_assert(kSize == 64 || kSize == 128);
  if constexpr (kSize == 64 && kType == DType::float16) GRIFFIN_WGMMA_64("f16");
  if constexpr (kSize == 64 && kType == DType::bfloat16) GRIFFIN_WGMMA_64("bf16");
  if constexpr (kSize == 128 && kType == DType::float16) GRIFFIN_WGMMA_128("f16");
  if constexpr (kSize == 128 && kType == DType::bfloat16) GRIFFIN_WGMMA_128("bf16");
}

#undef GRIFFIN_FIRST_32
#undef GRIFFIN_NEXT_32
#undef GRIFFIN_SUMS_4
#undef GRIFFIN_SUMS_16
#undef GRIFFIN_SUMS_32
#undef GRIFFIN_INPUTS
#undef GRIFFIN_WGMMA_64
#undef GRIFFIN_WGMMA_128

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
    start_register_product<kType>(sums, &weights.pairs[4 * slice],
                                  advanced(right, slice * kSliceOffset), add || slice > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

}  // namespace griffin::nn::attend
