/// Programmatic dependent launch (PDL) for kernels that also run off Hopper. In a decoding step,
/// the gap between two small kernels is otherwise as long as either.
#pragma once

#include "core/cuda/launch.h"
#include "core/cuda/ptx/pdl.cuh"
#include "core/settings.h"

namespace griffin::nn::cuda {

/// As those of `ptx`, and nothing off Hopper.
__device__ __forceinline__ void pdl_launch_dependents() {
#if GRIFFIN_HOPPER_CODE
  ptx::pdl_launch_dependents();
#endif
}

__device__ __forceinline__ void pdl_wait() {
#if GRIFFIN_HOPPER_CODE
  ptx::pdl_wait();
#endif
}

/// A kernel of `launch_with_pdl` calls this before it touches global memory. It launches its
/// dependents before it waits, so a GEMV can load its weights during all the small kernels that
/// precede it.
__device__ __forceinline__ void pdl_sync() {
  pdl_launch_dependents();
  pdl_wait();
}

/// Keeps the compiler from putting off the arithmetic behind these values.
template <class Value, class... Others>
__device__ __forceinline__ void compute_now(Value& value, Others&... others) {
  if constexpr (sizeof value == 4) {
    asm volatile("" : "+r"(value));
  } else {
    asm volatile("" : "+l"(value));
  }
  if constexpr (std::is_pointer_v<Value>) __builtin_assume(__isGlobal(value));
  (compute_now(others), ...);
}

/// As `pdl_sync`, once these integers and global addresses are worked out. That is much of a tiny
/// kernel's time, and costs nothing while the kernel before still runs.
template <class... Values>
__device__ __forceinline__ void pdl_sync_after(Values&... values) {
  (compute_now(values), ...);
  pdl_sync();
}

template <class... Parameters>
void launch_with_pdl(core::cuda::Launch launch, void (*kernel)(Parameters...),
                     std::type_identity_t<Parameters>... arguments) {
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(launch.operation,
                     cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(kernel)));
  // Code built for sm_80 has no griddepcontrol.wait, whichever GPU runs it.
  launch.pdl = compiled.ptxVersion == 90 && !core::settings().portable;
  core::cuda::launch(launch, kernel, arguments...);
}

}  // namespace griffin::nn::cuda
