#include "core/cuda/launch.h"
#include "ec/cuda/batch_inverse.cuh"
#include "ec/cuda/block_inverse_probe.h"

namespace griffin::test {
namespace {

using ec::cuda::kBlockThreads;

__global__ void __launch_bounds__(kBlockThreads)
    block_inverse_kernel(const ec::VariableTimeField32* values, SharedProducts* results) {
  const unsigned i = blockIdx.x * kBlockThreads + threadIdx.x;
  const ec::cuda::WarpProduct product = ec::cuda::multiply_across_warp(values[i]);
  const ec::VariableTimeField32 inverse = ec::cuda::invert_across_block(values[i]);
  results[i] = {product.all, product.others, inverse, ec::cuda::invert_across_block(inverse)};
}

}  // namespace

void probe_block_inverse(const ec::VariableTimeField32* values, SharedProducts* results,
                         unsigned blocks) {
  core::cuda::launch(
      {.operation = "test", .kernel = "block inverse", .grid = blocks, .block = kBlockThreads},
      block_inverse_kernel, values, results);
}

}  // namespace griffin::test
