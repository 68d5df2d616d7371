/// Points in shared memory, as the 16-byte quarters that secrets select among.
#pragma once

#include "ec/cuda/constant_time/rows.cuh"

namespace griffin::ec::cuda::constant_time {

/// Volatile, or the compiler might skip a load whose value a secret then passes over.
__device__ __forceinline__ uint4 always_load_shared(unsigned address) {
  uint4 value;
  asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "r"(address)
               : "memory");
  return value;
}

__device__ __forceinline__ uint4 select_quarter(bool condition, const uint4& a, const uint4& b) {
  return {select(condition, a.x, b.x), select(condition, a.y, b.y), select(condition, a.z, b.z),
          select(condition, a.w, b.w)};
}

__device__ __forceinline__ Affine<Field> point_of_quarters(const uint4 (&quarters)[kQuarters]) {
  return {{load_halves(quarters)}, {load_halves(quarters + 2)}};
}

}  // namespace griffin::ec::cuda::constant_time
