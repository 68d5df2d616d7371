/// What the host needs to launch the GEMM kernel.
#pragma once

#include "nn/dense/cuda/hopper/operand_maps.h"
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
  return (gated && tile.n % 128 != 0) || tile.consumers() == 3 ? 32 : 64;
}

struct GemmArguments {
  OperandMaps input;  ///< In boxes of a block's share of a tile's rows, by kTileK.
  /// Where each half of a tile's weights comes from: the gate and the weight, or else the weight
  /// twice. A box is a block's share of a half, or if `n_major` of kTileK rows.
  OperandMaps first_half;
  OperandMaps second_half;
  CUtensorMap out;  ///< In slabs.
  const void* bias;
  ConstMatrix residual;
  ClusterOrder order;
  ClusterShape cluster_shape;  ///< The plan's, by which tiles are assigned.
  ClusterShape
      multicast;    ///< This launch's: the same, or 2 x 1 for a cluster of four that did not fit.
  int first_block;  ///< Of this launch, among the pass's `blocks`. It starts a cluster.
  int blocks;
  int splits;
  int stages;
  int first_column;
  int rows;
  int columns;
  int k_tiles;
  bool n_major;           ///< Whether the weight is WeightLayout::in_out. Never with a gate.
  bool streams_input;     ///< Whether L2 should evict it first.
  bool streams_weights;   ///< Likewise.
  bool has_later_launch;  ///< Of the same GEMM.
  /// Whether it is a later launch of the same GEMM. It then starts without a PDL wait, on each SM
  /// that comes free: the first launch has waited for the operands, and writes other tiles.
  bool joins_earlier_launch;
  Epilogue epilogue;
};

struct GemmKernel {
  void (*function)(GemmArguments);
  std::int64_t shared_bytes;
};

/// `tile` is one of kTiles that serves the epilogue.
GemmKernel find_gemm_kernel(std::string_view operation, DType dtype, Epilogue epilogue,
                            const Tile& tile);

}  // namespace griffin::nn::hopper
