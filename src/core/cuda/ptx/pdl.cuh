/// Programmatic dependent launch (PDL), on Hopper: a kernel starts before the previous one in its
/// stream has ended, and waits for it only when it needs its results.
#pragma once

#include "core/cuda/ptx/warp.cuh"

namespace griffin::ptx {

/// Waits until the previous kernel has ended, and its writes are visible.
__device__ __forceinline__ void pdl_wait() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

/// The next kernel may start once every block of this one has called this, or ended.
__device__ __forceinline__ void pdl_launch_dependents() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

/// In this order, the next kernel can overlap this one, but none before it.
__device__ __forceinline__ void pdl_wait_then_launch_dependents() {
  pdl_wait();
  pdl_launch_dependents();
}

/// For a kernel that skips `pdl_wait`, whose L1 may hold lines from before the last writes to them.
__device__ __forceinline__ void invalidate_l1() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

}  // namespace griffin::ptx
