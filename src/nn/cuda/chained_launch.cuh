/// Launching a kernel while the one before it drains, where the GPU can. In a decoding step the
/// gap between two small kernels is otherwise as long as either.
#pragma once

#include "core/cuda/launch.h"
#include "core/settings.h"
#include "nn/cuda/hopper/primitives.cuh"

namespace griffin::nn::cuda {

/// The first thing that a chained kernel does.
__device__ __forceinline__ void join_chain() {
#if GRIFFIN_HOPPER_CODE
  hopper::follow_previous_kernel();
#endif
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
