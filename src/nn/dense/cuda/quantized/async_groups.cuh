#pragma once

#include "core/cuda/ptx/mma.cuh"
#include "nn/dense/cuda/quantized/plan.h"

namespace griffin::nn::tiled {

/// cp.async.wait_group takes only a constant, so this bisects.
template <int kLeast = 0, int kMost = kMostWarpStages - 1>
__device__ __forceinline__ void wait_for_all_but(int pending) {
  constexpr int kMiddle = (kLeast + kMost) / 2;
  if constexpr (kLeast == kMost) {
    ptx::cp_async_wait<kLeast>();
  } else if (pending <= kMiddle) {
    wait_for_all_but<kLeast, kMiddle>(pending);
  } else {
    wait_for_all_but<kMiddle + 1, kMost>(pending);
  }
}

}  // namespace griffin::nn::tiled
