/// The wgmmas for quantised weights: with A expanded in registers and a K-major B, or on fp8.
#pragma once

#include "core/cuda/ptx/wgmma.cuh"

namespace griffin::ptx {

/// As `stmatrix`, transposing each matrix. That turns the accumulators of a product whose operands
/// were swapped back into rows of the result.
__device__ __forceinline__ void stmatrix_trans(void* row, const std::uint32_t (&pairs)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(row)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

/// As SwizzledTile::descriptor, for rows of 64 bytes in the 64-byte swizzle.
__device__ __forceinline__ std::uint64_t descriptor_of_64_byte_rows(const void* first) {
  constexpr std::uint64_t kSwizzle64Bytes = std::uint64_t{2} << 62;
  constexpr std::uint64_t kEightRowStride = 8 * 64 / sizeof(uint4) << 32;
  return kSwizzle64Bytes | kEightRowStride | shared_address(first) % (1U << 18) / sizeof(uint4);
}

// clang-format off
/// Starts acc = left·rightᵀ, plus the old acc if `add`. left: 64 x 16, in registers; right: n x 16.
#define GRIFFIN_K_MAJOR(n, a, b, c, d, e, f)                                                    \
  template <DType kType>                                                                        \
  __device__ __forceinline__ void wgmma_k_major(                                                \
      Accumulators<n>& acc, const std::uint32_t (&left)[4], std::uint64_t right, bool add) {    \
    GRIFFIN_WGMMA_OF_TYPE(n, f, "{%" #a ", %" #b ", %" #c ", %" #d "}, %" #e ", add, 1, 1, 0",  \
                          "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right),   \
                          "r"(int{add}))                                                        \
  }

/// Starts acc += left·rightᵀ, on float8_e4m3fn in shared memory. left: 64 x 32; right: n x 32.
#define GRIFFIN_FP8(n, a, b)                                                                    \
  __device__ __forceinline__ void wgmma_fp8(Accumulators<n>& acc, std::uint64_t left,           \
                                            std::uint64_t right) {                              \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k32.f32.e4m3.e4m3"                     \
                 "  {%0" GRIFFIN_N##n(GRIFFIN_NAME) "}, %" #a ", %" #b ", 1, 1, 1;"             \
                 : "+f"(acc.values[0]) GRIFFIN_N##n(GRIFFIN_BIND) : "l"(left), "l"(right));     \
  }

GRIFFIN_K_MAJOR(32, 16, 17, 18, 19, 20, 21)
GRIFFIN_K_MAJOR(64, 32, 33, 34, 35, 36, 37)
GRIFFIN_K_MAJOR(128, 64, 65, 66, 67, 68, 69)
GRIFFIN_K_MAJOR(256, 128, 129, 130, 131, 132, 133)

GRIFFIN_FP8(128, 64, 65)
GRIFFIN_FP8(256, 128, 129)
// clang-format on

}  // namespace griffin::ptx
