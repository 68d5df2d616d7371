/// Hopper's barriers, copy engine and clusters, an instruction or two a function.
/// Call them only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include <cuda.h>

#include <cstdint>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define GRIFFIN_HOPPER_CODE 1
#else
#define GRIFFIN_HOPPER_CODE 0
#endif

namespace griffin::nn::hopper {

inline constexpr int kWarpThreads = 32;
inline constexpr int kWarpgroupWarps = 4;

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// The shuffle tells the compiler that the value is the same across the warp.
__device__ __forceinline__ int warp_index() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x) / kWarpThreads, 0);
}

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarpThreads; }

/// True in one lane of a warp, the same one each time. The whole warp must call it.
__device__ __forceinline__ bool elect_one() {
  int elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

__device__ __forceinline__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Lives in shared memory. A phase ends when all arrivals and all expected bytes are in.
class Barrier {
 public:
  __device__ void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Arrives at this barrier's twin in a block of the cluster.
  __device__ void arrive_in_block(int rank) {
    asm volatile(
        "{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(address()),
        "r"(rank)
        : "memory");
  }

  /// Waits for the end of the phase with this parity. At first, parity 1 counts as ended.
  __device__ void wait(int parity) {
    while (!try_wait(parity)) {
    }
  }

  /// As `wait`, but a deadlock fails the launch instead of hanging the GPU.
  __device__ void wait_or_trap(int parity) {
    constexpr std::uint64_t kPatience = 20'000'000'000;
    if (try_wait(parity)) return;
    const std::uint64_t deadline = nanoseconds() + kPatience;
    while (!try_wait(parity)) {
      if (nanoseconds() > deadline && !try_wait(parity)) __trap();
    }
  }

  [[nodiscard]] __device__ std::uint32_t address() const { return shared_address(&state_); }

 private:
  __device__ bool try_wait(int parity) {
    int ended = 0;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
        "  selp.b32 %0, 1, 0, p; }"
        : "=r"(ended)
        : "r"(address()), "r"(parity)
        : "memory");
    return ended != 0;
  }

  std::uint64_t state_;
};

/// Every thread of the cluster calls it, after which all may use any block's new barriers.
__device__ __forceinline__ void publish_barriers() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;"
      "barrier.cluster.arrive; barrier.cluster.wait;" ::
          : "memory");
}

/// Waits for every thread of the cluster that has not ended. It orders no writes.
__device__ __forceinline__ void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// Waits until the kernel before this one has ended, and its results can be seen.
__device__ __forceinline__ void wait_for_previous_kernel() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

/// Empties L1, which otherwise only that wait brings up to date.
__device__ __forceinline__ void forget_cached_reads() {
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

/// Lets the next kernel begin its own set-up, once every block has called this.
__device__ __forceinline__ void admit_next_kernel() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

__device__ __forceinline__ void follow_previous_kernel() {
  wait_for_previous_kernel();
  admit_next_kernel();
}

/// A whole warpgroup gives up registers, or claims those that another gave up.
template <int kCount>
__device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

__device__ __forceinline__ void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Starts to copy the box at (row, column) into shared memory. Its bytes count towards `barrier`.
__device__ __forceinline__ void load_box(void* destination, const CUtensorMap& map, int row,
                                         int column, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(destination)),
      "l"(&map), "r"(column), "r"(row), "r"(barrier.address())
      : "memory");
}

/// What L2 is told about the bytes of a copy.
struct CachePolicy {
  /// It drops `streamed` bytes first, and so keeps the rest.
  __device__ explicit CachePolicy(bool streamed) {
    if (streamed) {
      asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(bits));
    } else {
      asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(bits));
    }
  }

  std::uint64_t bits;
};

__device__ __forceinline__ void load_box(void* destination, const CUtensorMap& map, int row,
                                         int column, Barrier& barrier, CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(destination)),
      "l"(&map), "r"(column), "r"(row), "r"(barrier.address()), "l"(policy.bits)
      : "memory");
}

/// As `load_box`, with one read serving the same place and barrier in several blocks of a cluster.
/// `ranks` has a bit for each.
__device__ __forceinline__ void share_box(void* destination, const CUtensorMap& map, int row,
                                          int column, Barrier& barrier, CachePolicy policy,
                                          std::uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(
          shared_address(destination)),
      "l"(&map), "r"(column), "r"(row), "r"(barrier.address()), "h"(ranks), "l"(policy.bits)
      : "memory");
}

/// The address of this shared memory's twin in a block of the cluster.
__device__ __forceinline__ std::uint32_t address_in_block(const void* pointer, int rank) {
  std::uint32_t twin = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(twin)
      : "r"(shared_address(pointer)), "r"(rank));
  return twin;
}

/// Writes to a block of the cluster. The bytes count towards a barrier there.
__device__ __forceinline__ void send(float4 values, std::uint32_t address, std::uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(address),
      "f"(values.x), "f"(values.y), "f"(values.z), "f"(values.w), "r"(barrier)
      : "memory");
}

/// Lets the copy engine and the tensor cores see this thread's writes to shared memory.
__device__ __forceinline__ void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Starts to copy a box out of shared memory.
__device__ __forceinline__ void store_box(const void* source, const CUtensorMap& map, int row,
                                          int column) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0];"
      "cp.async.bulk.commit_group;" ::"r"(shared_address(source)),
      "l"(&map), "r"(column), "r"(row)
      : "memory");
}

/// Waits until all but the last `kPending` of this thread's stores have read their source.
template <int kPending>
__device__ __forceinline__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// A warp writes four 8x8 matrices of 16-bit values. Lane l gives the address of row l % 8 of
/// matrix l / 8, and holds columns 2(l % 4) and the next of row l / 4 of each.
__device__ __forceinline__ void store_matrices(void* row, const std::uint32_t (&pairs)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
      "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
      : "memory");
}

}  // namespace griffin::nn::hopper
