/// Warp-level tensor-core instructions, and their loads. All but stmatrix run from sm_80 up.
#pragma once

#include <cstdint>

#include "core/cuda/ptx/warp.cuh"
#include "core/dtype.h"

namespace griffin::ptx {

/// m16n8k16: adds a warp's product to four accumulators a lane. In lane l, accumulator i is at
/// row l/4 + 8(i/2) and column 2(l % 4) + i % 2.
template <DType kType>
__device__ __forceinline__ void mma_sync(float* acc, const std::uint32_t (&left)[4], uint2 right) {
  static_assert(kType == DType::float16 || kType == DType::bfloat16);
#define GRIFFIN_MMA(type)                                                    \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])               \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right.x), "r"(right.y))
  if constexpr (kType == DType::float16) GRIFFIN_MMA("f16");
  if constexpr (kType == DType::bfloat16) GRIFFIN_MMA("bf16");
#undef GRIFFIN_MMA
}

/// A warp reads four 8x8 matrices of 16-bit values. Lane l gives the address of row l % 8 of
/// matrix l / 8, and gets columns 2(l % 4) and the next of row l / 4 of each.
__device__ __forceinline__ void ldmatrix(std::uint32_t (&pairs)[4], const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(shared_address(&row)));
}

__device__ __forceinline__ void ldmatrix_trans(std::uint32_t (&pairs)[4], const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(shared_address(&row)));
}

/// Hopper. The reverse of `ldmatrix`.
__device__ __forceinline__ void stmatrix(void* row, const std::uint32_t (&pairs)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
      "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
      : "memory");
}

/// A read that the compiler does not move out of a loop, where it would hold registers.
__device__ __forceinline__ uint4 ld_shared(const uint4& source) {
  uint4 chunk;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
               : "r"(shared_address(&source)));
  return chunk;
}

/// Reads 16 bytes around L1, and has L2 fetch their whole line. If they don't exist, `chunk` keeps
/// its value.
__device__ __forceinline__ void ld_no_allocate(uint4& chunk, const void* address, bool exists) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %5, 0;"
      "  @p ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(chunk.x), "+r"(chunk.y), "+r"(chunk.z), "+r"(chunk.w)
      : "l"(address), "r"(int{exists}));
}

/// The nearest that keeps a copy.
enum class Cache : std::uint8_t { l1, l2 };

/// Starts to copy 16 bytes to shared memory, or zeros unless the source `exists`.
template <Cache kCache = Cache::l2>
__device__ __forceinline__ void cp_async(uint4& destination, const void* source, bool exists) {
#define GRIFFIN_CP_ASYNC(cache)                                                          \
  asm volatile("cp.async." cache                                                         \
               ".shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&destination)), \
               "l"(source), "r"(exists ? 16 : 0)                                         \
               : "memory")
  if constexpr (kCache == Cache::l1) GRIFFIN_CP_ASYNC("ca");
  if constexpr (kCache == Cache::l2) GRIFFIN_CP_ASYNC("cg");
#undef GRIFFIN_CP_ASYNC
}

__device__ __forceinline__ void cp_async_commit() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but the last `kPending` of this thread's groups.
template <int kPending>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

}  // namespace griffin::ptx
