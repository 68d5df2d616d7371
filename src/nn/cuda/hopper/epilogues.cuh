/// What the GEMM kernel can make of its sums. An epilogue says how many weight matrices share a
/// tile, and gives the result for value `i` of a thread's first `kWidth / 2 / kWeights`.
#pragma once

#include "nn/cuda/activations.cuh"
#include "nn/cuda/hopper/wgmma.cuh"

namespace griffin::nn::hopper {

struct PlainEpilogue {
  static constexpr int kWeights = 1;

  template <int kWidth>
  __device__ static float result(const Sums<kWidth>& sums, int i) {
    return sums.values[i];
  }
};

/// The gate fills the left half of the tile, so one thread holds both sums of each result.
struct SwigluEpilogue {
  static constexpr int kWeights = 2;

  template <int kWidth>
  __device__ static float result(const Sums<kWidth>& sums, int i) {
    return cuda::silu(sums.values[i]) * sums.values[i + kWidth / 4];
  }
};

}  // namespace griffin::nn::hopper
