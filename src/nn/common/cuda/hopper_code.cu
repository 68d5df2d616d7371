#include "nn/common/cuda/hopper_code.h"

#include "core/cuda/runtime.h"

namespace griffin::nn::hopper {
namespace {

/// Never launched. It is built for the same architectures as every other kernel of nn.
__global__ void probe_kernel() {}

}  // namespace

bool is_loaded(std::string_view operation) {
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(operation,
                     cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(probe_kernel)));
  // This is the architecture that the source was compiled for; binaryVersion is the device's.
  return compiled.ptxVersion == 90;
}

}  // namespace griffin::nn::hopper
