#pragma once

#include <string_view>

#include "core/gpu.h"

#if GRIFFIN_WITH_CUDA
#include "core/cuda/runtime.h"
#endif

namespace griffin::nn {

/// Hands a job to the `run_on_cpu` or `run_on_gpu` of its own namespace.
template <class Job>
void run_job(std::string_view operation, [[maybe_unused]] Device device, const Job& job,
             [[maybe_unused]] StreamView stream) {
#if GRIFFIN_WITH_CUDA
  if (device.is_cuda()) {
    const core::cuda::DeviceScope scope(operation, device);
    return run_on_gpu(operation, job, stream);
  }
#endif
  run_on_cpu(operation, job);
}

}  // namespace griffin::nn
