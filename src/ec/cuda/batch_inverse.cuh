/// Montgomery's batch inversion (1987) across a block: 1/a is the product of all the other values
/// over the product of all. A butterfly of shuffles gives each warp's product, and one warp inverts
/// those, a lane each, by safegcd (Bernstein and Yang, 2019). No value may be zero.
///
/// For 67,584 threads on an H200 it takes 32 µs, against 46 µs for safegcd in every thread and
/// 134 µs for Fermat's exponentiation (`griffin bench inversions`).
#pragma once

#include "ec/cuda/shape.h"
#include "ec/math/field32.h"
#include "ec/math/group.h"
#include "ec/math/safegcd.h"

namespace griffin::ec::cuda {

struct WarpProduct {
  VariableTimeField32 all;
  VariableTimeField32 others;  ///< Of every lane but this one.
};

/// 10M. Every lane of the warp must call it.
__device__ inline WarpProduct multiply_across_warp(const VariableTimeField32& value) {
  WarpProduct product{value, one<VariableTimeField32>()};
#pragma unroll 1
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    VariableTimeField32 partner;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      partner.words[i] = __shfl_xor_sync(kAllLanes, product.all.words[i], distance);
    }
    product = {product.all * partner, product.others * partner};
  }
  return product;
}

/// 1/value, for 11M a thread and one warp's time to invert. Every thread of the block must call it.
__device__ inline VariableTimeField32 invert_across_block(const VariableTimeField32& value,
                                                          unsigned warps = kBlockWarps) {
  __shared__ VariableTimeField32 warp_totals[kBlockWarps];
  const unsigned warp = threadIdx.x / kWarpSize;
  const unsigned lane = threadIdx.x % kWarpSize;

  const WarpProduct product = multiply_across_warp(value);
  if (lane == 0) warp_totals[warp] = product.all;
  __syncthreads();
  // Blocks use different warps for this, and so different schedulers of a multiprocessor.
  if (warp == blockIdx.x % warps && lane < warps) {
    warp_totals[lane] = invert_variable_time(warp_totals[lane]);
  }
  __syncthreads();
  const VariableTimeField32 total_inverse = warp_totals[warp];
  __syncwarp();  // Every lane reads it before the next call overwrites it.
  return product.others * total_inverse;
}

}  // namespace griffin::ec::cuda
