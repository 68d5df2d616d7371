/// What the host needs to launch the fitted GEMM's kernel.
#pragma once

#include "nn/dense/cuda/hopper/fitted_plan.h"
#include "nn/dense/cuda/hopper/operand_maps.h"

namespace griffin::nn::hopper {

/// A warpgroup of producers, and two of consumers.
inline constexpr int kFittedThreads = 3 * 128;
inline constexpr int kFittedConsumerThreads = 2 * 128;
inline constexpr int kFittedSharedBytes = 227 << 10;

/// The adjacent results that a thread finishes.
inline constexpr int kFeatureGroup = 4;

/// What a producer needs comes first: each line of it is a miss in the constant cache.
struct FittedArguments {
  int stages;
  int releases;  ///< Of a stage, by the warps of all the blocks that share it.
  FittedPlan plan;
  int steps;  ///< The k-tiles of a split. The first `longer_splits` take one more.
  int longer_splits;
  int features;      ///< Of a tile's results.
  bool x_is_tokens;  ///< As in FittedGrid.
  Epilogue epilogue;
  bool streams_weights;  ///< Whether L2 should evict them first.
  bool weights_are_final;
  Matrix out;
  /// 2^32 over the groups in `features`, rounded up, to divide by them.
  std::uint32_t groups_reciprocal;
  int pass_rows;   ///< The tokens that the consumers finish side by side.
  int split_rows;  ///< The tokens that each split finishes.
  const void* bias;
  ConstMatrix residual;
  // A box is a block's share of a tile's rows in that matrix, by kTileK.
  OperandMaps input;
  OperandMaps weight;
  OperandMaps gate;
};

using FittedKernel = void (*)(FittedArguments);

FittedKernel find_fitted_kernel(std::string_view operation, DType dtype);

}  // namespace griffin::nn::hopper
