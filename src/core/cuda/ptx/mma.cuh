/// The products and copies that every GPU from sm_80 up has, an instruction a function.
#pragma once

#include <cstdint>

#include "core/cuda/ptx/primitives.cuh"
#include "griffin/tensor.h"

namespace griffin::nn::cuda {

/// Adds a warp's 16x16 by 16x8 product to four sums a lane. In lane l, sum i is at
/// row l/4 + 8(i/2) and column 2(l % 4) + i % 2.
template <DType kType>
__device__ __forceinline__ void add_warp_product(float* sums, const std::uint32_t (&left)[4],
                                                 uint2 right) {
#define GRIFFIN_MMA(type)                                                    \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right.x), "r"(right.y))
  if constexpr (kType == DType::float16) GRIFFIN_MMA("f16");
  if constexpr (kType == DType::bfloat16) GRIFFIN_MMA("bf16");
#undef GRIFFIN_MMA
}

/// Starts to copy 16 bytes to shared memory, or zeros unless the source `exists`.
__device__ __forceinline__ void start_copy(uint4& destination, const void* source, bool exists) {
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(hopper::shared_address(&destination)),
      "l"(source), "r"(exists ? 16 : 0)
      : "memory");
}

__device__ __forceinline__ void end_copy_group() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but the last `kPending` of this thread's groups.
template <int kPending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

}  // namespace griffin::nn::cuda
