/// wgmma with A in registers and a K-major B, on 16-bit values or on fp8.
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

// clang-format off
#define GRIFFIN_REGISTERS_BY(n, shape, a, b, c, d, e, f, tail)                                  \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #f ", 0;"                                 \
               "  wgmma.mma_async.sync.aligned.m64n" #n shape " {%0" GRIFFIN_N##n(GRIFFIN_NAME) \
               "}, {%" #a ", %" #b ", %" #c ", %" #d "}, %" #e ", add, 1, 1" tail "; }"         \
               : "+f"(acc.values[0]) GRIFFIN_N##n(GRIFFIN_BIND)                                 \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right),            \
                 "r"(int{add}))

/// Starts acc = left·rightᵀ, plus the old acc if `add`. left: 64 rows of 32 bytes; right: n such.
/// They hold float8_e4m3fn if `kFp8`, or else kType.
#define GRIFFIN_K_MAJOR(n, ...)                                                                 \
  template <DType kType, bool kFp8>                                                             \
  __device__ __forceinline__ void wgmma_k_major(                                                \
      Accumulators<n>& acc, const std::uint32_t (&left)[4], std::uint64_t right, bool add) {    \
    if constexpr (kFp8) {                                                                       \
      GRIFFIN_REGISTERS_BY(n, "k32.f32.e4m3.e4m3", __VA_ARGS__, "");                            \
    } else if constexpr (kType == DType::float16) {                                             \
      GRIFFIN_REGISTERS_BY(n, "k16.f32.f16.f16", __VA_ARGS__, ", 0");                           \
    } else {                                                                                    \
      GRIFFIN_REGISTERS_BY(n, "k16.f32.bf16.bf16", __VA_ARGS__, ", 0");                         \
    }                                                                                           \
  }

GRIFFIN_K_MAJOR(32, 16, 17, 18, 19, 20, 21)
GRIFFIN_K_MAJOR(64, 32, 33, 34, 35, 36, 37)
GRIFFIN_K_MAJOR(128, 64, 65, 66, 67, 68, 69)
GRIFFIN_K_MAJOR(256, 128, 129, 130, 131, 132, 133)
// clang-format on

}  // namespace griffin::ptx
