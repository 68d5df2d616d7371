// SiLU, element-wise: each thread takes a contiguous range, and passes it through L1 in tiles.
#include "activation.h"
#include "gcu.h"
#include "launch.h"
#include "transfers.h"

namespace griffin::gcu {

struct Silu {
  static constexpr bool kWritesBack = true;
  __device__ void operator()(float* tile, int count) { activate<false>(tile, nullptr, count); }
};

__global__ void silu_kernel(float* input, float* output, SpanPlan plan) {
  __local__ __valigned__ float l1[kL1Floats];
  const int* range = plan.elements.starts + blockIdx.x * blockDim.x + threadIdx.x;
  Silu silu;
  for_each_tile(input + range[0], output + range[0], range[1] - range[0], plan.tiling, l1, silu);
}

}  // namespace griffin::gcu

void GCU_SILU(float* __restrict inp, float* __restrict out, int n) {
  namespace gcu = griffin::gcu;
  gcu::check_size("GCU_SILU: n", n);
  gcu::check_array("GCU_SILU: inp", inp, n);
  gcu::check_array("GCU_SILU: out", out, n);
  if (n == 0) return;
  const gcu::SpanPlan plan = gcu::plan_silu(n);
  const gcu::Partition& grid = plan.elements;
  GRIFFIN_GCU_LAUNCH(gcu::silu_kernel, grid.blocks, grid.threads, 0)(inp, out, plan);
}
