/// The GEMM kernel's producer, and the work of a block that it fetches. Use it only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "nn/cuda/hopper/gemm_kernel.h"
#include "nn/cuda/hopper/primitives.cuh"

namespace griffin::nn::hopper {

/// A block's tiles are `first_tile`, and from there every `tile_stride`. Of each it takes `steps`
/// of depth from `first_step` on.
template <class L>
struct BlockShare {
  __device__ explicit BlockShare(const GemmArguments& arguments)
      : first_tile(arguments.cluster == 2 ? blockIdx.x / 2 : blockIdx.x),
        tile_stride(arguments.cluster == 2 ? gridDim.x / 2 : gridDim.x),
        steps(arguments.depth_steps) {
    if (!L::kMaySplit || arguments.splits == 1) return;
    first_tile = blockIdx.x / arguments.splits;
    split = blockIdx.x % arguments.splits;
    first_step = split * arguments.depth_steps / arguments.splits;
    steps = (split + 1) * arguments.depth_steps / arguments.splits - first_step;
  }

  int first_tile;
  int tile_stride;
  int split = 0;  ///< Which part of the depth.
  int first_step = 0;
  int steps;
};

/// The row and column of a tile's first result.
template <class L>
__device__ __forceinline__ StackPosition corner_of(const GemmArguments& arguments, int tile) {
  const StackPosition stack = arguments.order[tile];
  const int row = arguments.cluster == 2 ? 2 * stack.row + blockIdx.x % 2 : stack.row;
  return {row * L::kRows, arguments.first_column + stack.column * L::kColumns};
}

/// In a pair, each block fetches half of the weights for both.
template <class L, bool kPaired, bool kByDepth>
__device__ __forceinline__ void load_weights(const GemmArguments& arguments,
                                             typename L::Stage& stage, int column, int depth,
                                             Barrier& filled, CachePolicy policy) {
  const int rank = kPaired ? blockIdx.x % 2 : 0;
  const auto load = [&](int to_row, const CUtensorMap& map, int from_row, int from_column) {
    if constexpr (kPaired) {
      load_box_for_pair(stage.weights.row(to_row), map, from_row, from_column, filled, policy);
    } else {
      load_box(stage.weights.row(to_row), map, from_row, from_column, filled, policy);
    }
  };
  if constexpr (kByDepth) {
    const int top = rank * (kTileDepth / 2);
#pragma unroll
    for (int left = 0; left < L::kWidth; left += kTileDepth) {
      load(left + top, arguments.first_half, depth + top, column + left);
    }
  } else {
    constexpr int kHalf = L::kWidth / 2;
    if (rank == 0) load(0, arguments.first_half, column, depth);
    if (!kPaired || rank == 1) {
      load(kHalf, arguments.second_half, L::kGated ? column : column + kHalf, depth);
    }
  }
}

/// A small tile's step is over in 250 cycles, so this loop has no time for choices.
template <class L, bool kPaired, bool kByDepth>
__device__ __forceinline__ void load_tiles(const GemmArguments& arguments,
                                           typename L::OperandRing& ring) {
  const BlockShare<L> share(arguments);
  const CachePolicy input_policy(arguments.streams_input);
  const CachePolicy weight_policy(arguments.streams_weights);
  typename L::OperandRing::Cursor cursor;
  int depth = share.first_step * kTileDepth;
  int advance = kTileDepth;
  for (int tile = share.first_tile; tile < arguments.order.count(); tile += share.tile_stride) {
    const StackPosition corner = corner_of<L>(arguments, tile);
#pragma unroll 1
    for (int left = share.steps; left > 0; --left, depth += advance) {
      Barrier& filled = ring.claim(cursor);
      load_box(&ring[cursor].input, arguments.input, corner.row, depth, filled, input_policy);
      load_weights<L, kPaired, kByDepth>(arguments, ring[cursor], corner.column, depth, filled,
                                         weight_policy);
      cursor.advance(arguments.stages);
    }
    // The next wave runs back through the depth, and so starts on what L2 still holds.
    advance = -advance;
    depth += advance;
  }
  ring.drain(cursor, arguments.stages);
  admit_next_kernel();
}

template <class L>
__device__ __forceinline__ void produce(const GemmArguments& arguments,
                                        typename L::OperandRing& ring) {
  const bool paired = arguments.cluster == 2;
  if (!L::kGated && arguments.by_depth) {
    paired ? load_tiles<L, true, true>(arguments, ring)
           : load_tiles<L, false, true>(arguments, ring);
  } else {
    paired ? load_tiles<L, true, false>(arguments, ring)
           : load_tiles<L, false, false>(arguments, ring);
  }
}

}  // namespace griffin::nn::hopper
