/// Hopper's mbarriers, cluster barriers and distributed shared memory.
#pragma once

#include <cstdint>
#include <cuda/ptx>

#include "core/cuda/ptx/warp.cuh"

namespace griffin::ptx {

namespace cccl = ::cuda::ptx;

/// Lives in shared memory. A phase completes when all arrivals and all expected bytes are in.
class MBarrier {
 public:
  __device__ void initialize(int arrivals) { cccl::mbarrier_init(&state_, arrivals); }

  __device__ void arrive() { cccl::mbarrier_arrive(&state_); }

  __device__ void arrive_expect_tx(int bytes) {
    cccl::mbarrier_arrive_expect_tx(cccl::sem_release, cccl::scope_cta, cccl::space_shared, &state_,
                                    bytes);
  }

  /// Arrives at the same barrier of block `rank` of the cluster. CCCL's remote arrival releases at
  /// cluster scope, which costs a fence.
  __device__ void arrive_remote(int rank) {
    asm volatile(
        "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address()),
        "r"(rank)
        : "memory");
  }

  /// Waits until the phase with this parity completes. At first, parity 1 counts as complete.
  __device__ void wait(int parity) {
    while (!try_wait(parity)) {
    }
  }

  /// As `wait`, but a deadlock fails the launch instead of hanging the GPU.
  __device__ void wait_or_trap(int parity) {
    constexpr std::uint64_t kPatienceNanoseconds = 20'000'000'000;
    if (try_wait(parity)) return;
    const std::uint64_t deadline = cccl::get_sreg_globaltimer() + kPatienceNanoseconds;
    while (!try_wait(parity)) {
      if (cccl::get_sreg_globaltimer() > deadline && !try_wait(parity)) __trap();
    }
  }

  [[nodiscard]] __device__ std::uint64_t* native() { return &state_; }
  [[nodiscard]] __device__ std::uint32_t address() const { return shared_address(&state_); }

 private:
  __device__ bool try_wait(int parity) { return cccl::mbarrier_try_wait_parity(&state_, parity); }

  std::uint64_t state_;
};

/// Makes this thread's new barriers visible to the cluster, from its next barrier on.
__device__ __forceinline__ void fence_mbarrier_init() {
  cccl::fence_mbarrier_init(cccl::sem_release, cccl::scope_cluster);
}

/// The two halves of a barrier for every thread of the cluster that has not ended. It orders no
/// writes, which spares it a fence.
__device__ __forceinline__ void cluster_arrive_relaxed() {
  cccl::barrier_cluster_arrive(cccl::sem_relaxed);
}

__device__ __forceinline__ void cluster_wait() { cccl::barrier_cluster_wait(); }

__device__ __forceinline__ void cluster_sync_relaxed() {
  cluster_arrive_relaxed();
  cluster_wait();
}

/// Every thread of the cluster calls it, after which all may use any block's new barriers. A
/// cluster barrier that ordered all writes would cost a fence of half a microsecond.
__device__ __forceinline__ void cluster_sync_after_init() {
  fence_mbarrier_init();
  cluster_arrive_relaxed();
  __syncthreads();
  cluster_wait();
}

/// The address of the same shared memory in block `rank` of the cluster.
__device__ __forceinline__ std::uint32_t remote_address(const void* pointer, int rank) {
  std::uint32_t remote = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(remote)
      : "r"(shared_address(pointer)), "r"(rank));
  return remote;
}

/// Has TMA copy this block's shared memory to a `remote_address`. The bytes count towards a barrier
/// of the block that gets them.
__device__ __forceinline__ void copy_to_remote(const void* source, int bytes, std::uint32_t address,
                                               std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, "
      "[%3];" ::"r"(address),
      "r"(shared_address(source)), "r"(bytes), "r"(barrier)
      : "memory");
}

/// Writes to a `remote_address`. The bytes count towards a barrier of the same block.
__device__ __forceinline__ void st_async(float4 values, std::uint32_t address,
                                         std::uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(address),
      "f"(values.x), "f"(values.y), "f"(values.z), "f"(values.w), "r"(barrier)
      : "memory");
}

}  // namespace griffin::ptx
