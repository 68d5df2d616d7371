/// What the host needs to launch the GEMM kernel.
#pragma once

#include <cuda.h>

#include "nn/cuda/hopper/plan.h"

namespace griffin::nn::hopper {

/// One producer warpgroup and two consumers.
inline constexpr int kGemmThreads = 384;

/// A warp writes its results a slab at a time: all its rows, by one swizzled row's columns.
inline constexpr int kSlabRows = 16;
inline constexpr int kSlabColumns = 64;

struct GemmArguments {
  CUtensorMap input;  ///< In boxes of kTileRows by kTileDepth.
  /// Where each half of a tile's weights comes from, in boxes of half a tile: the gate and the
  /// weight, or else the weight twice.
  CUtensorMap first_half;
  CUtensorMap second_half;
  CUtensorMap out;  ///< In slabs.
  StackOrder order;
  int cluster;
  int depth_steps;
};

struct GemmKernel {
  void (*function)(GemmArguments);
  std::int64_t shared_bytes;
};

GemmKernel find_gemm_kernel(DType dtype, Epilogue epilogue, int tile_width);

}  // namespace griffin::nn::hopper
