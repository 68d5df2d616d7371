#include "nn/common/cuda/hopper_code.h"

#include "core/cuda/runtime.h"

namespace griffin::nn::hopper {
namespace {

/// Never launched. It is built for the same architectures as every other kernel of nn.
__global__ void probe_kernel() {}

}  // namespace

bool is_loaded(std::string_view operation) {
  // A short prompt is bound by the host's work for each launch, so the driver is asked once.
  thread_local int known_device = -1;
  thread_local bool is_hopper = false;
  int device = 0;
  GRIFFIN_CUDA_CHECK(operation, cudaGetDevice(&device));
  if (device == known_device) return is_hopper;
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(operation,
                     cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(probe_kernel)));
  // This is the architecture that the source was compiled for; binaryVersion is the device's.
  is_hopper = compiled.ptxVersion == 90;
  known_device = device;
  return is_hopper;
}

}  // namespace griffin::nn::hopper
