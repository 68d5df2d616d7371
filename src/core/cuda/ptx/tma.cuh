/// Hopper's Tensor Memory Accelerator (TMA): one thread starts an asynchronous copy of a box of a
/// tensor, to or from shared memory. Coordinates go innermost first.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "core/cuda/ptx/mbarrier.cuh"

namespace griffin::ptx {

__device__ __forceinline__ void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// The box's bytes count towards `barrier`. Elements outside the tensor read as zeros.
template <int kRank>
__device__ __forceinline__ void tma_load(void* destination, const CUtensorMap& map,
                                         const int (&corner)[kRank], MBarrier& barrier) {
  cccl::cp_async_bulk_tensor(cccl::space_cluster, cccl::space_global, destination, &map, corner,
                             barrier.native());
}

/// An L2 eviction hint for a load. CCCL's loads take none.
struct CachePolicy {
  /// L2 evicts `streamed` bytes first, and so keeps the rest.
  __device__ explicit CachePolicy(bool streamed) {
    if (streamed) {
      asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(bits));
    } else {
      asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(bits));
    }
  }

  std::uint64_t bits;
};

__device__ __forceinline__ void tma_load(void* destination, const CUtensorMap& map,
                                         const int (&corner)[2], MBarrier& barrier,
                                         CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(destination)),
      "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(barrier.address()), "l"(policy.bits)
      : "memory");
}

/// One read fills the same place, and signals the same barrier, in each block of the cluster that
/// has a bit in `ranks`.
__device__ __forceinline__ void tma_load_multicast(void* destination, const CUtensorMap& map,
                                                   const int (&corner)[2], MBarrier& barrier,
                                                   CachePolicy policy, std::uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(
          shared_address(destination)),
      "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(barrier.address()), "h"(ranks),
      "l"(policy.bits)
      : "memory");
}

/// Lets TMA and wgmma see this thread's writes to shared memory.
__device__ __forceinline__ void fence_proxy_async() { cccl::fence_proxy_async(cccl::space_shared); }

/// Elements outside the tensor are dropped.
template <int kRank>
__device__ __forceinline__ void tma_store(const void* source, const CUtensorMap& map,
                                          const int (&corner)[kRank]) {
  cccl::cp_async_bulk_tensor(cccl::space_global, cccl::space_shared, &map, corner, source);
}

/// Ends a group of this thread's stores.
__device__ __forceinline__ void tma_store_commit() { cccl::cp_async_bulk_commit_group(); }

/// Waits until all but the last `kPending` of this thread's groups have read their source.
template <int kPending>
__device__ __forceinline__ void tma_store_wait() {
  cccl::cp_async_bulk_wait_group_read(cccl::n32_t<kPending>{});
}

}  // namespace griffin::ptx
