/// What the host needs to launch the GEMM kernel.
#pragma once

#include <cuda.h>

#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn::hopper {

/// A warpgroup for each consumer, and one for the producer.
constexpr int thread_count(const Tile& tile) { return 128 * (tile.consumers() + 1); }

/// A warp writes its results a slab at a time: its rows of one strip, by one swizzled row's
/// columns.
inline constexpr int kSlabRows = 16;

/// Slabs are half as wide for the 96 or 32 columns that some tiles yield beside a gate, and where
/// three consumers would have room for only one slab a warp.
constexpr int slab_columns(const Tile& tile, bool gated) {
  return (gated && tile.width % 128 != 0) || tile.consumers() == 3 ? 32 : 64;
}

struct GemmArguments {
  CUtensorMap input;  ///< In boxes of a block's share of a tile's rows, by kTileDepth.
  /// Where each half of a tile's weights comes from: the gate and the weight, or else the weight
  /// twice. A box is a block's share of a half, or if `by_depth` of kTileDepth rows.
  CUtensorMap first_half;
  CUtensorMap second_half;
  CUtensorMap out;  ///< In slabs.
  const void* bias;
  ConstMatrix residual;
  StackOrder order;
  Stack stack;
  Stack cluster;    ///< The blocks that share operands: a whole stack, or a pair from a quad.
  int first_block;  ///< Of this launch, among the pass's `blocks`. A multiple of a stack's size.
  int blocks;
  int splits;
  int stages;
  int first_column;
  int columns;
  int depth_steps;
  bool by_depth;          ///< Whether the weight is WeightLayout::in_out. Never with a gate.
  bool streams_input;     ///< Whether L2 should drop it first.
  bool streams_weights;   ///< Likewise.
  bool has_later_launch;  ///< For the same product.
  /// Whether it starts on each multiprocessor that the product's earlier launches leave. They have
  /// already waited for the operands, and write other tiles.
  bool joins_earlier_launch;
  Epilogue epilogue;
};

struct GemmKernel {
  void (*function)(GemmArguments);
  std::int64_t shared_bytes;
};

/// `tile` is one of kTiles that serves the epilogue.
GemmKernel find_gemm_kernel(DType dtype, Epilogue epilogue, const Tile& tile);

}  // namespace griffin::nn::hopper
