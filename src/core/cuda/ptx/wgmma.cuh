/// wgmma: a warpgroup's asynchronous matrix multiply-accumulate, on Hopper.
#pragma once

#include <cstdint>

#include "core/cuda/ptx/warp.cuh"
#include "griffin/dtype.h"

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

/// A thread's part of 64 x kN accumulators. In warp w and lane l, value i is at
/// row 16w + l/4 + 8(i/2 % 2) and column 8(i/4) + 2(l % 4) + i % 2.
template <int kN>
struct Accumulators {
  float values[kN / 2];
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
#define GRIFFIN_ACC_4(i) \
  "+f"(acc.values[i]), "+f"(acc.values[i + 1]), "+f"(acc.values[i + 2]), "+f"(acc.values[i + 3])
#define GRIFFIN_ACC_16(i) \
  GRIFFIN_ACC_4(i), GRIFFIN_ACC_4(i + 4), GRIFFIN_ACC_4(i + 8), GRIFFIN_ACC_4(i + 12)
#define GRIFFIN_ACC_32(i) GRIFFIN_ACC_16(i), GRIFFIN_ACC_16(i + 16)
#define GRIFFIN_ACC_64(i) GRIFFIN_ACC_32(i), GRIFFIN_ACC_32(i + 32)
#define GRIFFIN_INPUTS "l"(left), "l"(right), "r"(int{add}), "n"(int{kNMajor})
#define GRIFFIN_WGMMA_64(type)                                                \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %34, 0;"                   \
               "  wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type  \
               "  {" GRIFFIN_FIRST_32 "}, %32, %33, add, 1, 1, 0, %35; }"     \
               : GRIFFIN_ACC_32(0) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_128(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %66, 0;"                   \
               "  wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type \
               "  {" GRIFFIN_FIRST_64 "}, %64, %65, add, 1, 1, 0, %67; }"     \
               : GRIFFIN_ACC_64(0) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_192(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %98, 0;"                   \
               "  wgmma.mma_async.sync.aligned.m64n192k16.f32." type "." type \
               "  {" GRIFFIN_FIRST_96 "}, %96, %97, add, 1, 1, 0, %99; }"     \
               : GRIFFIN_ACC_64(0), GRIFFIN_ACC_32(64) : GRIFFIN_INPUTS)
#define GRIFFIN_WGMMA_256(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %130, 0;"                  \
               "  wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type \
               "  {" GRIFFIN_FIRST_128 "}, %128, %129, add, 1, 1, 0, %131; }" \
               : GRIFFIN_ACC_64(0), GRIFFIN_ACC_64(64) : GRIFFIN_INPUTS)
#define GRIFFIN_REGISTER_INPUTS \
  "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(int{add})
#define GRIFFIN_REGISTER_WGMMA_64(type)                                               \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %37, 0;"                           \
               "  wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type          \
               "  {" GRIFFIN_FIRST_32 "}, {%32, %33, %34, %35}, %36, add, 1, 1, 1; }" \
               : GRIFFIN_ACC_32(0) : GRIFFIN_REGISTER_INPUTS)
#define GRIFFIN_REGISTER_WGMMA_128(type)                                              \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %69, 0;"                           \
               "  wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type         \
               "  {" GRIFFIN_FIRST_64 "}, {%64, %65, %66, %67}, %68, add, 1, 1, 1; }" \
               : GRIFFIN_ACC_64(0) : GRIFFIN_REGISTER_INPUTS)
// clang-format on

/// Starts acc = left·rightᵀ, plus the old acc if `add`. left: 64 x 16; right: kN x 16, or if
/// `kNMajor` its transpose.
template <DType kType, bool kNMajor = false, int kN>
__device__ __forceinline__ void wgmma(Accumulators<kN>& acc, std::uint64_t left,
                                      std::uint64_t right, bool add) {
  static_assert(kType == DType::float16 || kType == DType::bfloat16);
  static_assert(kN == 64 || kN == 128 || kN == 192 || kN == 256);
  if constexpr (kN == 64 && kType == DType::float16) GRIFFIN_WGMMA_64("f16");
  if constexpr (kN == 64 && kType == DType::bfloat16) GRIFFIN_WGMMA_64("bf16");
  if constexpr (kN == 128 && kType == DType::float16) GRIFFIN_WGMMA_128("f16");
  if constexpr (kN == 128 && kType == DType::bfloat16) GRIFFIN_WGMMA_128("bf16");
  if constexpr (kN == 192 && kType == DType::float16) GRIFFIN_WGMMA_192("f16");
  if constexpr (kN == 192 && kType == DType::bfloat16) GRIFFIN_WGMMA_192("bf16");
  if constexpr (kN == 256 && kType == DType::float16) GRIFFIN_WGMMA_256("f16");
  if constexpr (kN == 256 && kType == DType::bfloat16) GRIFFIN_WGMMA_256("bf16");
}

/// Starts acc = left·right, plus the old acc if `add`. left: 64 x 16, in registers.
template <DType kType, int kN>
__device__ __forceinline__ void wgmma_from_registers(Accumulators<kN>& acc,
                                                     const std::uint32_t* left, std::uint64_t right,
                                                     bool add) {
  static_assert(kType == DType::float16 || kType == DType::bfloat16);
  static_assert(kN == 64 || kN == 128);
  if constexpr (kN == 64 && kType == DType::float16) GRIFFIN_REGISTER_WGMMA_64("f16");
  if constexpr (kN == 64 && kType == DType::bfloat16) GRIFFIN_REGISTER_WGMMA_64("bf16");
  if constexpr (kN == 128 && kType == DType::float16) GRIFFIN_REGISTER_WGMMA_128("f16");
  if constexpr (kN == 128 && kType == DType::bfloat16) GRIFFIN_REGISTER_WGMMA_128("bf16");
}

#undef GRIFFIN_FIRST_32
#undef GRIFFIN_FIRST_64
#undef GRIFFIN_FIRST_96
#undef GRIFFIN_FIRST_128
#undef GRIFFIN_ACC_4
#undef GRIFFIN_ACC_16
#undef GRIFFIN_ACC_32
#undef GRIFFIN_ACC_64
#undef GRIFFIN_INPUTS
#undef GRIFFIN_REGISTER_INPUTS
#undef GRIFFIN_REGISTER_WGMMA_64
#undef GRIFFIN_REGISTER_WGMMA_128
#undef GRIFFIN_WGMMA_64
#undef GRIFFIN_WGMMA_128
#undef GRIFFIN_WGMMA_192
#undef GRIFFIN_WGMMA_256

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
