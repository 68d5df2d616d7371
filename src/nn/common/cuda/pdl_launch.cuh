/// Launching a kernel while the one before it drains, where the GPU can. In a decoding step the
/// gap between two small kernels is otherwise as long as either.
#pragma once

#include "core/cuda/launch.h"
#include "core/cuda/ptx/primitives.cuh"
#include "core/settings.h"

namespace griffin::nn::cuda {

/// A chained kernel does this before it touches memory. It lets the next one start too, and then
/// waits for the one before. So a product fetches its weights during all the small kernels that
/// precede it.
__device__ __forceinline__ void join_chain() {
#if GRIFFIN_HOPPER_CODE
  hopper::admit_next_kernel();
  hopper::wait_for_previous_kernel();
#endif
}

template <class Value>
__device__ __forceinline__ void compute_now(Value& value) {
  if constexpr (sizeof value == 4) {
    asm volatile("" : "+r"(value));
  } else {
    asm volatile("" : "+l"(value));
  }
  if constexpr (std::is_pointer_v<Value>) __builtin_assume(__isGlobal(value));
}

/// As `join_chain`, once these integers and global addresses are worked out. That is much of a tiny
/// kernel's time, and costs nothing while the kernel before still runs.
template <class... Values>
__device__ __forceinline__ void join_chain_with(Values&... values) {
  (compute_now(values), ...);
  join_chain();
}

template <class... Parameters>
void launch_chained(core::cuda::Launch launch, void (*kernel)(Parameters...),
                    std::type_identity_t<Parameters>... arguments) {
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(launch.operation,
                     cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(kernel)));
  // Code from the portable PTX does not wait, whichever GPU runs it.
  launch.overlap_previous = compiled.ptxVersion == 90 && !core::settings().portable;
  core::cuda::launch(launch, kernel, arguments...);
}

}  // namespace griffin::nn::cuda
