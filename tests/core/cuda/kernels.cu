#include "kernels.h"

namespace griffin::test {
namespace {

__global__ void increment_kernel(const int* in, int* out, unsigned shared_words) {
  extern __shared__ volatile int shared[];
  int value = in[threadIdx.x];
  if (shared_words > 0) {
    shared[shared_words - 1 - threadIdx.x] = value;
    value = shared[shared_words - 1 - threadIdx.x];
  }
  out[threadIdx.x] = value + 1;
}

}  // namespace

void increment(const core::cuda::Launch& launch, const int* in, int* out) {
  core::cuda::launch(launch, increment_kernel, in, out,
                     static_cast<unsigned>(launch.shared_bytes / sizeof(int)));
}

}  // namespace griffin::test
