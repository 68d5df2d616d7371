/// A warpgroup's asynchronous matrix products. Call them only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include <cstdint>

#include "core/cuda/ptx/primitives.cuh"
#include "griffin/tensor.h"

namespace griffin::nn::hopper {

inline constexpr int kWgmmaRows = 64;
inline constexpr int kWgmmaDepth = 16;

/// 16-bit values in shared memory, as the copy engine and the tensor cores lay them out: rows of
/// 128 bytes, in which chunk c of 16 bytes lies at position c ^ (row % 8).
template <int kRows>
struct alignas(1024) SwizzledTile {
  static constexpr int kRowChunks = 8;
  uint4 chunks[kRows][kRowChunks];

  __device__ void* row(int index) { return chunks[index]; }
  __device__ void* chunk(int row, int index) { return &chunks[row][index ^ (row % kRowChunks)]; }

  /// Names to wgmma the rows from `first_row` on, a multiple of 8, and their `slice`th 16 columns.
  [[nodiscard]] __device__ std::uint64_t descriptor(int first_row, int slice) const {
    constexpr std::uint64_t kSwizzle128Bytes = std::uint64_t{1} << 62;
    constexpr std::uint64_t kEightRowStride = std::uint64_t{8 * kRowChunks} << 32;
    // In a cluster, the bits above these hold the block's rank.
    const std::uint32_t start = shared_address(chunks[first_row]) % (1U << 18) / sizeof(uint4);
    return kSwizzle128Bytes | kEightRowStride | (start + 2 * slice);
  }
};

/// A thread's part of 64 x kWidth sums. In warp w and lane l, value i is at
/// row 16w + l/4 + 8(i/2 % 2) and column 8(i/4) + 2(l % 4) + i % 2.
template <int kWidth>
struct Sums {
  float values[kWidth / 2];
};

// An asm statement has to spell out every register.
// clang-format off
#define GRIFFIN_FIRST_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GRIFFIN_FIRST_64 GRIFFIN_FIRST_32 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GRIFFIN_FIRST_96 GRIFFIN_FIRST_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define GRIFFIN_FIRST_128 GRIFFIN_FIRST_96 ", " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define GRIFFIN_SUMS_4(i) \
  "+f"(sums.values[i]), "+f"(sums.values[i + 1]), "+f"(sums.values[i + 2]), "+f"(sums.values[i + 3])
#define GRIFFIN_SUMS_16(i) \
  GRIFFIN_SUMS_4(i), GRIFFIN_SUMS_4(i + 4), GRIFFIN_SUMS_4(i + 8), GRIFFIN_SUMS_4(i + 12)
#define GRIFFIN_SUMS_32(i) GRIFFIN_SUMS_16(i), GRIFFIN_SUMS_16(i + 16)
#define GRIFFIN_SUMS_64(i) GRIFFIN_SUMS_32(i), GRIFFIN_SUMS_32(i + 32)
#define GRIFFIN_INPUTS "l"(left), "l"(right), "r"(int{add}), "n"(int{kByDepth})
#define GRIFFIN_WGMMA_64(type)                                                \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %34, 0;"                   \
               "  wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type  \
               "  {" GRIFFIN_FIRST_32 "}, %32, %33, add, 1, 1, 0, %35; }"     \
               : GRIFFIN_SUMS_32(0) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_128(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %66, 0;"                   \
               "  wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type \
               "  {" GRIFFIN_FIRST_64 "}, %64, %65, add, 1, 1, 0, %67; }"     \
               : GRIFFIN_SUMS_64(0) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_192(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %98, 0;"                   \
               "  wgmma.mma_async.sync.aligned.m64n192k16.f32." type "." type \
               "  {" GRIFFIN_FIRST_96 "}, %96, %97, add, 1, 1, 0, %99; }"     \
               : GRIFFIN_SUMS_64(0), GRIFFIN_SUMS_32(64) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_256(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %130, 0;"                  \
               "  wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type \
               "  {" GRIFFIN_FIRST_128 "}, %128, %129, add, 1, 1, 0, %131; }" \
               : GRIFFIN_SUMS_64(0), GRIFFIN_SUMS_64(64) : GRIFFIN_INPUTS)
#define GRIFFIN_REGISTER_INPUTS \
  "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(int{add})
#define GRIFFIN_REGISTER_WGMMA_64(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %37, 0;"                           \
               "  wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type          \
               "  {" GRIFFIN_FIRST_32 "}, {%32, %33, %34, %35}, %36, add, 1, 1, 1; }" \
               : GRIFFIN_SUMS_32(0) : GRIFFIN_REGISTER_INPUTS)
#define GRIFFIN_REGISTER_WGMMA_128(type)                                              \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %69, 0;"                           \
               "  wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type         \
               "  {" GRIFFIN_FIRST_64 "}, {%64, %65, %66, %67}, %68, add, 1, 1, 1; }" \
               : GRIFFIN_SUMS_64(0) : GRIFFIN_REGISTER_INPUTS)
// clang-format on

/// Starts sums = left·rightᵀ, plus the old sums if `add`. left: 64 x 16; right: kWidth x 16, or if
/// `kByDepth` its transpose.
template <DType kType, bool kByDepth = false, int kWidth>
__device__ __forceinline__ void start_product(Sums<kWidth>& sums, std::uint64_t left,
                                              std::uint64_t right, bool add) {
  static_assert(kWidth == 64 || kWidth == 128 || kWidth == 192 || kWidth == 256);
  if constexpr (kWidth == 64 && kType == DType::float16) GRIFFIN_WGMMA_64("f16");
  if constexpr (kWidth == 64 && kType == DType::bfloat16) GRIFFIN_WGMMA_64("bf16");
  if constexpr (kWidth == 128 && kType == DType::float16) GRIFFIN_WGMMA_128("f16");
  if constexpr (kWidth == 128 && kType == DType::bfloat16) GRIFFIN_WGMMA_128("bf16");
  if constexpr (kWidth == 192 && kType == DType::float16) GRIFFIN_WGMMA_192("f16");
  if constexpr (kWidth == 192 && kType == DType::bfloat16) GRIFFIN_WGMMA_192("bf16");
  if constexpr (kWidth == 256 && kType == DType::float16) GRIFFIN_WGMMA_256("f16");
  if constexpr (kWidth == 256 && kType == DType::bfloat16) GRIFFIN_WGMMA_256("bf16");
}

/// Starts sums = left·right, plus the old sums if `add`. left: 64 x 16, in registers.
template <DType kType, int kSize>
__device__ __forceinline__ void start_register_product(Sums<kSize>& sums, const std::uint32_t* left,
                                                       std::uint64_t right, bool add) {
  static_assert(kSize == 64 || kSize == 128);
  if constexpr (kSize == 64 && kType == DType::float16) GRIFFIN_REGISTER_WGMMA_64("f16");
  if constexpr (kSize == 64 && kType == DType::bfloat16) GRIFFIN_REGISTER_WGMMA_64("bf16");
  if constexpr (kSize == 128 && kType == DType::float16) GRIFFIN_REGISTER_WGMMA_128("f16");
  if constexpr (kSize == 128 && kType == DType::bfloat16) GRIFFIN_REGISTER_WGMMA_128("bf16");
}

#undef GRIFFIN_FIRST_32
#undef GRIFFIN_FIRST_64
#undef GRIFFIN_FIRST_96
#undef GRIFFIN_FIRST_128
#undef GRIFFIN_SUMS_4
#undef GRIFFIN_SUMS_16
#undef GRIFFIN_SUMS_32
#undef GRIFFIN_SUMS_64
#undef GRIFFIN_INPUTS
#undef GRIFFIN_REGISTER_INPUTS
#undef GRIFFIN_REGISTER_WGMMA_64
#undef GRIFFIN_REGISTER_WGMMA_128
#undef GRIFFIN_WGMMA_64
#undef GRIFFIN_WGMMA_128
#undef GRIFFIN_WGMMA_192
#undef GRIFFIN_WGMMA_256

/// Starts a group of products over the whole depth of two tiles, from `first_row` of `left`. If
/// `kByDepth`, `right` holds squares of 64 columns, each with a row for every step of depth.
template <DType kType, bool kByDepth = false, int kRows, int kWidth>
__device__ __forceinline__ void start_tile_product(Sums<kWidth>& sums,
                                                   const SwizzledTile<kRows>& left, int first_row,
                                                   const SwizzledTile<kWidth>& right, bool add) {
  constexpr int kDepth = sizeof(left.chunks[0]) / element_size(kType);
  constexpr std::uint64_t kSquareStride = std::uint64_t{kDepth * SwizzledTile<kWidth>::kRowChunks}
                                          << 16;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int slice = 0; slice < kDepth / kWgmmaDepth; ++slice) {
    const std::uint64_t right_slice = kByDepth
                                          ? right.descriptor(slice * kWgmmaDepth, 0) | kSquareStride
                                          : right.descriptor(0, slice);
    start_product<kType, kByDepth>(sums, left.descriptor(first_row, slice), right_slice,
                                   add || slice > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the last `kPending` groups.
template <int kPending>
__device__ __forceinline__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving any use of the sums across this point.
template <int kWidth>
__device__ __forceinline__ void hold_in_place(Sums<kWidth>& sums) {
#pragma unroll
  for (float& value : sums.values) asm volatile("" : "+f"(value)::"memory");
}

/// Waits for every group, and keeps the compiler from reading the sums any earlier.
template <int kWidth>
__device__ __forceinline__ void finish_products(Sums<kWidth>& sums) {
  wait_for_products<0>();
  hold_in_place(sums);
}

}  // namespace griffin::nn::hopper
