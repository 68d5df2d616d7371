/// The GEMM kernel's producer, and the work of a block that it fetches. Use it only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/primitives.cuh"
#include "nn/dense/cuda/hopper/gemm_kernel.h"

namespace griffin::nn::hopper {

/// By 1, 2 or 4, with no division.
__device__ __forceinline__ int divide(int value, int divisor) { return value >> (divisor / 2); }

/// A block's tiles are `first_tile`, and from there every `tile_stride`. Of each it takes `steps`
/// of depth from `first_step` on.
template <class L>
struct BlockShare {
  __device__ explicit BlockShare(const GemmArguments& arguments)
      : first_tile(divide(arguments.first_block + blockIdx.x, arguments.stack.size())),
        tile_stride(divide(arguments.blocks, arguments.stack.size())),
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

/// The row and column of a tile's first result. Blocks are numbered down a stack, then across.
template <class L>
__device__ __forceinline__ StackPosition corner_of(const GemmArguments& arguments, int tile) {
  const Stack stack = arguments.stack;
  const StackPosition position = arguments.order[tile];
  const int member = blockIdx.x & (stack.size() - 1);
  const int row = position.row * stack.rows + (member & (stack.rows - 1));
  const int column = position.column * stack.columns + divide(member, stack.rows);
  return {row * L::kRows, arguments.first_column + column * L::kColumns};
}

/// Blocks side by side each fetch half of the input for both.
template <class L, Stack kCluster>
__device__ __forceinline__ void load_input(const GemmArguments& arguments, typename L::Stage& stage,
                                           int row, int depth, Barrier& filled,
                                           CachePolicy policy) {
  if constexpr (kCluster.columns == 1) {
    load_box(&stage.input, arguments.input, row, depth, filled, policy);
  } else {
    const int top = blockIdx.x / kCluster.rows % 2 * (L::kRows / 2);
    share_box(stage.input.row(top), arguments.input, row + top, depth, filled, policy,
              (1 | 1 << kCluster.rows) << blockIdx.x % kCluster.rows);
  }
}

/// Blocks above one another each fetch a share of the weights for all of them.
template <class L, Stack kCluster, bool kByDepth>
__device__ __forceinline__ void load_weights(const GemmArguments& arguments,
                                             typename L::Stage& stage, int column, int depth,
                                             Barrier& filled, CachePolicy policy) {
  constexpr int kSharers = kCluster.rows;
  const int share = blockIdx.x % kSharers;
  const auto load = [&](int to_row, const CUtensorMap& map, int from_row, int from_column) {
    if constexpr (kSharers == 1) {
      load_box(stage.weights.row(to_row), map, from_row, from_column, filled, policy);
    } else {
      share_box(stage.weights.row(to_row), map, from_row, from_column, filled, policy,
                ((1 << kSharers) - 1) << (blockIdx.x % kCluster.size() - share));
    }
  };
  if constexpr (kByDepth) {
    const int top = share * (kTileDepth / kSharers);
#pragma unroll
    for (int left = 0; left < L::kWidth; left += kTileDepth) {
      load(left + top, arguments.first_half, depth + top, column + left);
    }
  } else {
    constexpr int kHalf = L::kWidth / 2;
    const int top = share / 2 * (kHalf / 2);
    if (share % 2 == 0) load(top, arguments.first_half, column + top, depth);
    if (kSharers == 1 || share % 2 == 1) {
      load(kHalf + top, arguments.second_half, column + top + (L::kGated ? 0 : kHalf), depth);
    }
  }
}

/// A small tile's step is over in 250 cycles, so this loop has no time for choices.
template <class L, Stack kCluster, bool kByDepth>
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
      load_input<L, kCluster>(arguments, ring[cursor], corner.row, depth, filled, input_policy);
      load_weights<L, kCluster, kByDepth>(arguments, ring[cursor], corner.column, depth, filled,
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

template <class L, bool kByDepth>
__device__ __forceinline__ void load_tiles(const GemmArguments& arguments,
                                           typename L::OperandRing& ring) {
  if (arguments.cluster.rows == 1) return load_tiles<L, Stack{1, 1}, kByDepth>(arguments, ring);
  if (arguments.cluster.rows == 4) return load_tiles<L, Stack{4, 1}, kByDepth>(arguments, ring);
  if (arguments.cluster.columns == 1) return load_tiles<L, Stack{2, 1}, kByDepth>(arguments, ring);
  load_tiles<L, Stack{2, 2}, kByDepth>(arguments, ring);
}

template <class L>
__device__ __forceinline__ void produce(const GemmArguments& arguments,
                                        typename L::OperandRing& ring) {
  if (!L::kGated && arguments.by_depth) return load_tiles<L, true>(arguments, ring);
  load_tiles<L, false>(arguments, ring);
}

}  // namespace griffin::nn::hopper
