/// The GEMM's producer: the tile scheduler, and the TMA loads of each k-tile. Use it only under
/// `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include "core/cuda/ptx/pdl.cuh"
#include "core/cuda/ptx/tma.cuh"
#include "nn/dense/cuda/hopper/gemm_kernel.h"

namespace griffin::nn::hopper {

/// By 1, 2 or 4, with no division.
__device__ __forceinline__ int divide(int value, int divisor) { return value >> (divisor / 2); }

/// A block's tiles are `first_tile`, and from there every `tile_stride`. Of each it takes `steps`
/// k-tiles from `first_step` on.
template <class L>
struct BlockShare {
  __device__ explicit BlockShare(const GemmArguments& arguments)
      : first_tile(divide(arguments.first_block + blockIdx.x, arguments.cluster_shape.size())),
        tile_stride(divide(arguments.blocks, arguments.cluster_shape.size())),
        steps(arguments.k_tiles) {
    if (!L::kMaySplit || arguments.splits == 1) return;
    first_tile = blockIdx.x / arguments.splits;
    split = blockIdx.x % arguments.splits;
    first_step = split * arguments.k_tiles / arguments.splits;
    steps = (split + 1) * arguments.k_tiles / arguments.splits - first_step;
  }

  int first_tile;
  int tile_stride;
  int split = 0;  ///< Its rank in a split-K.
  int first_step = 0;
  int steps;
};

/// The row and column of a tile's first result. Blocks are numbered along M within a cluster, then
/// along N.
template <class L>
__device__ __forceinline__ TileCoord corner_of(const GemmArguments& arguments, int tile) {
  const ClusterShape cluster_shape = arguments.cluster_shape;
  const TileCoord position = arguments.order[tile];
  const int member = blockIdx.x & (cluster_shape.size() - 1);
  const int row = position.row * cluster_shape.m + (member & (cluster_shape.m - 1));
  const int column = position.column * cluster_shape.n + divide(member, cluster_shape.m);
  return {row * L::kM, arguments.first_column + column * L::kColumns};
}

/// How many rows of the input and of the weights there are from a tile's corner on. Most tiles are
/// whole, and then this is known as the kernel is compiled.
template <class L, bool kWhole>
struct RowsLeft {
  __device__ RowsLeft(const GemmArguments& arguments, TileCoord& corner) {
    // Working all out anew for each k-tile takes fewer registers than the producer could keep.
    if (!kWhole) asm volatile("" : "+r"(corner.row), "+r"(corner.column));
    input = kWhole ? L::kM : arguments.rows - corner.row;
    weights = kWhole ? L::kColumns : arguments.columns - corner.column;
  }

  int input;
  int weights;
};

/// Two blocks along N each load half of the input, and multicast it to both.
template <class L, ClusterShape kCluster>
__device__ __forceinline__ void load_input(const GemmArguments& arguments, typename L::Stage& stage,
                                           int row, int rows_left, int k, ptx::MBarrier& full,
                                           ptx::CachePolicy policy) {
  constexpr int kBox = L::kM / kCluster.n;
  const int top = blockIdx.x / kCluster.m % kCluster.n * kBox;
  if (rows_left <= top) return;
  const CUtensorMap& map = arguments.input.for_box(rows_left - top, kBox);
  if constexpr (kCluster.n == 1) {
    ptx::tma_load(&stage.input, map, {k, row}, full, policy);
  } else {
    ptx::tma_load_multicast(stage.input.row(top), map, {k, row + top}, full, policy,
                            (1 | 1 << kCluster.m) << blockIdx.x % kCluster.m);
  }
}

/// The blocks along M each load a share of the weights, and multicast it to all of them.
template <class L, ClusterShape kCluster, bool kNMajor>
__device__ __forceinline__ void load_weights(const GemmArguments& arguments,
                                             typename L::Stage& stage, int column, int columns_left,
                                             int k, ptx::MBarrier& full, ptx::CachePolicy policy) {
  constexpr int kSharers = kCluster.m;
  const int share = blockIdx.x % kSharers;
  const auto load = [&](int to_row, const CUtensorMap& map, int from_row, int from_column) {
    if constexpr (kSharers == 1) {
      ptx::tma_load(stage.weights.row(to_row), map, {from_column, from_row}, full, policy);
    } else {
      ptx::tma_load_multicast(stage.weights.row(to_row), map, {from_column, from_row}, full, policy,
                              ((1 << kSharers) - 1) << (blockIdx.x % kCluster.size() - share));
    }
  };
  if constexpr (kNMajor) {
    const int top = share * (kTileK / kSharers);
#pragma unroll
    for (int left = 0; left < L::kN; left += kTileK) {
      load(left + top, arguments.first_half.whole, k + top, column + left);
    }
  } else {
    constexpr int kHalf = L::kN / 2;
    constexpr int kBox = kSharers == 4 ? kHalf / 2 : kHalf;
    const auto load_box = [&](int to_row, const OperandMaps& maps, int left) {
      if (left < columns_left)
        load(to_row, maps.for_box(columns_left - left, kBox), column + left, k);
    };
    const int top = share / 2 * kBox;
    if (share % 2 == 0) load_box(top, arguments.first_half, top);
    if (kSharers == 1 || share % 2 == 1) {
      load_box(kHalf + top, arguments.second_half, top + (L::kGated ? 0 : kHalf));
    }
  }
}

/// A small tile's step is over in 250 cycles, so every choice here is a template parameter.
template <class L, ClusterShape kCluster, bool kNMajor>
__device__ __forceinline__ void load_tiles(const GemmArguments& arguments,
                                           typename L::OperandRing& ring) {
  const BlockShare<L> share(arguments);
  const ptx::CachePolicy input_policy(arguments.streams_input);
  const ptx::CachePolicy weight_policy(arguments.streams_weights);
  typename L::OperandRing::Cursor cursor;
  int k = share.first_step * kTileK;
  int advance = kTileK;
  for (int tile = share.first_tile; tile < arguments.order.count(); tile += share.tile_stride) {
    TileCoord corner = corner_of<L>(arguments, tile);
    const auto load_k_tiles = [&](auto is_whole) {
#pragma unroll 1
      for (int steps = share.steps; steps > 0; --steps, k += advance) {
        const RowsLeft<L, is_whole()> left(arguments, corner);
        const int weight_bytes =
            loaded_bytes(kNMajor ? L::kN : left.weights, L::kColumns) * (L::kN / L::kColumns);
        ptx::MBarrier& full = ring.acquire(cursor, loaded_bytes(left.input, L::kM) + weight_bytes);
        load_input<L, kCluster>(arguments, ring[cursor], corner.row, left.input, k, full,
                                input_policy);
        load_weights<L, kCluster, kNMajor>(arguments, ring[cursor], corner.column, left.weights, k,
                                           full, weight_policy);
        cursor.advance(arguments.stages);
      }
    };
    // Beside three consumers the producer has the registers for only one loop.
    if (L::kConsumers == 2 && corner.row <= arguments.rows - L::kM &&
        corner.column <= arguments.columns - L::kColumns) {
      load_k_tiles(std::true_type{});
    } else {
      load_k_tiles(std::false_type{});
    }
    // The next wave runs through K in the other direction, and so starts on what L2 still holds.
    advance = -advance;
    k += advance;
  }
  ring.drain(cursor, arguments.stages);
  ptx::pdl_launch_dependents();
}

template <class L, bool kNMajor>
__device__ __forceinline__ void load_tiles(const GemmArguments& arguments,
                                           typename L::OperandRing& ring) {
  if (arguments.multicast.m == 1)
    return load_tiles<L, ClusterShape{1, 1}, kNMajor>(arguments, ring);
  if (arguments.multicast.m == 4)
    return load_tiles<L, ClusterShape{4, 1}, kNMajor>(arguments, ring);
  if (arguments.multicast.n == 1)
    return load_tiles<L, ClusterShape{2, 1}, kNMajor>(arguments, ring);
  load_tiles<L, ClusterShape{2, 2}, kNMajor>(arguments, ring);
}

template <class L>
__device__ __forceinline__ void produce(const GemmArguments& arguments,
                                        typename L::OperandRing& ring) {
  if (!L::kGated && arguments.n_major) return load_tiles<L, true>(arguments, ring);
  load_tiles<L, false>(arguments, ring);
}

}  // namespace griffin::nn::hopper
