/// Warps, warpgroups and addresses. Each file of this folder wraps a family of PTX instructions, so
/// that no kernel spells any out. They use CCCL's cuda::ptx where it has the instruction.
#pragma once

#include <cstdint>

/// Whether this pass compiles for sm_90a. Hopper's instructions may be called only under it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define GRIFFIN_HOPPER_CODE 1
#else
#define GRIFFIN_HOPPER_CODE 0
#endif

namespace griffin::ptx {

inline constexpr int kWarpThreads = 32;
inline constexpr int kWarpgroupWarps = 4;

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// The shuffle tells the compiler that the value is warp-uniform.
__device__ __forceinline__ int warp_index() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x) / kWarpThreads, 0);
}

/// The same object of shared memory, for a whole warp. The compiler then keeps its address in a
/// uniform register, where it would read a special register in every round of a loop.
template <class Object>
__device__ __forceinline__ Object& with_known_address(Object& shared) {
  std::uint32_t address = shared_address(&shared);
  asm volatile("" : "+r"(address));
  return *static_cast<Object*>(__cvta_shared_to_generic(__shfl_sync(~0U, address, 0)));
}

__device__ __forceinline__ int lane_index() { return threadIdx.x % kWarpThreads; }

__device__ __forceinline__ void prefetch_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ __forceinline__ void prefetch_l1(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/// Named barriers, for `kThreads` of a block. Barrier 0 is __syncthreads'.
template <int kThreads>
__device__ __forceinline__ void named_barrier_sync(int id) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(kThreads) : "memory");
}

template <int kThreads>
__device__ __forceinline__ void named_barrier_arrive(int id) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(kThreads) : "memory");
}

/// Hopper. True in one lane of a warp, the same one each time. The whole warp must call it.
__device__ __forceinline__ bool elect_one() {
  int elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// Hopper. A whole warpgroup gives up registers, or claims those that another gave up.
template <int kCount>
__device__ __forceinline__ void setmaxnreg_dec() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ __forceinline__ void setmaxnreg_inc() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

}  // namespace griffin::ptx
