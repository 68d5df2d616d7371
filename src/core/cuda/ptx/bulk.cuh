/// TMA's copies of adjacent bytes, which need no tensor map.
#pragma once

#include "core/cuda/ptx/tma.cuh"

namespace griffin::ptx {

/// The addresses and `bytes` are multiples of 16. The bytes count towards `barrier`.
__device__ __forceinline__ void bulk_load(void* destination, const void* source, int bytes,
                                          MBarrier& barrier, CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(destination)),
      "l"(source), "r"(bytes), "r"(barrier.address()), "l"(policy.bits)
      : "memory");
}

}  // namespace griffin::ptx
