/// Chooses threads, tiles and buffers by size. Plain host code: a kernel is handed the result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/partition.h"

namespace griffin::gcu {

constexpr int kKi = 1024;
constexpr int kLanes = 32;  // tops::vlength may not be constexpr.
constexpr int kMostThreads = 12;
constexpr int kMostBlocks = 2;  // One a cluster. Sources disagree on whether more can run.

/// The floats of L1 that a thread has for tiles. 8 KiB of the budget are left for its stack.
constexpr int kL1Floats = (GRIFFIN_GCU_L1_KIB - 8) * kKi / static_cast<int>(sizeof(float));

/// Tiles and the threads' ranges start at multiples of eight vectors.
constexpr int kGranule = 8 * kLanes;
constexpr int kDoubleBufferedTile = 16 * kKi;
constexpr int kTripleBufferedTile = 28 * kKi;
constexpr int kMostDoubleBufferedTiles = 5;
constexpr int kMostElementsAThread = 256 * kKi;  // Until every block is in use.

/// Independent chains of additions in a thread. Make either 4 if its registers spill.
constexpr int kAccumulatorsOfFewThreads = 8;
constexpr int kAccumulatorsOfManyThreads = 6;
constexpr int kFewThreads = 4;

/// A thread count, and the sizes that get it.
struct Tier {
  int threads;
  std::int64_t below;
  std::int64_t reduction_below;  // A reduction has a merge to pay for, so it stays on fewer.
  int reduction_tile;
};

constexpr Tier kTiers[] = {
    {1, 4 * kKi, 128 * kKi, 56 * kKi},
    {4, 32 * kKi, 192 * kKi, 32 * kKi},
    {8, 256 * kKi, 256 * kKi, 28 * kKi},
    {kMostThreads, INT64_MAX, INT64_MAX, 24 * kKi},
};

constexpr Tier tier_of(std::int64_t work, std::int64_t Tier::*below) {
  const Tier* tier = kTiers;
  while (work >= tier->*below) ++tier;
  return *tier;
}

constexpr int blocks_for(std::int64_t work) {
  return static_cast<int>(std::clamp<std::int64_t>(
      core::ceil_div(work, kMostThreads * kMostElementsAThread), 1, kMostBlocks));
}

/// Thread t of block b owns the items from starts[b * threads + t] to the next start.
struct Partition {
  int blocks;
  int threads;
  int starts[kMostBlocks * kMostThreads + 1];

  [[nodiscard]] constexpr int largest_share() const { return starts[1]; }
};

constexpr Partition partition_of(int total, int blocks, int threads, int granule) {
  Partition partition{blocks, threads, {}};
  for (int worker = 0; worker < blocks * threads; ++worker) {
    partition.starts[worker + 1] =
        static_cast<int>(core::share_of(total, blocks * threads, worker, granule).end);
  }
  return partition;
}

/// How a thread's span passes through L1. One buffer means the synchronous path.
struct Tiling {
  int buffers;
  int tile;
};

constexpr Tiling tiling_of(int span, int double_buffered_tile, int triple_buffered_tile) {
  const auto within_budget = [](int buffers, int tile) {
    return Tiling{buffers, std::min(tile, kL1Floats / buffers / kGranule * kGranule)};
  };
  const Tiling small = within_budget(1, double_buffered_tile);
  const Tiling medium = within_budget(2, double_buffered_tile);
  if (span <= small.tile) return small;
  if (span <= kMostDoubleBufferedTiles * medium.tile) return medium;
  return within_budget(3, triple_buffered_tile);
}

struct SpanPlan {
  Partition elements;
  Tiling tiling;
};

constexpr SpanPlan plan_silu(int count) {
  const Partition elements =
      partition_of(count, blocks_for(count), tier_of(count, &Tier::below).threads, kGranule);
  return {elements, tiling_of(elements.largest_share(), kDoubleBufferedTile, kTripleBufferedTile)};
}

/// One block, since the merge goes through its shared memory and its barrier.
constexpr SpanPlan plan_variance(int count) {
  const Tier tier = tier_of(count, &Tier::reduction_below);
  const Partition elements = partition_of(count, 1, tier.threads, kGranule);
  return {elements, tiling_of(elements.largest_share(), tier.reduction_tile, tier.reduction_tile)};
}

/// Gate and up, two of weights, and two of input or output rows.
constexpr int kMlpBuffers = 6;

/// The side of the MLP's square tiles: 128 makes a double-buffered tile.
constexpr int kMlpSide = [] {
  int side = 4 * kLanes;
  while (kMlpBuffers * side * side > kL1Floats) side -= kLanes;
  return side;
}();
static_assert(kMlpSide >= kLanes, "GRIFFIN_GCU_L1_KIB is too small for any tile");

/// A thread takes its rows `tile_rows` at a time, in `passes` over the weights.
struct MlpPlan {
  Partition rows;
  int hidden;
  int intermediate;
  int passes;
  int tile_rows;
};

constexpr MlpPlan plan_mlp(int seq_len, int hidden, int intermediate,
                           int most_tile_rows = kMlpSide) {
  const std::int64_t work = std::int64_t{seq_len} * hidden * intermediate;
  const int threads = core::workers_for(seq_len, 1, tier_of(work, &Tier::below).threads);
  const int blocks = core::workers_for(seq_len, threads, blocks_for(work));
  const Partition rows = partition_of(seq_len, blocks, threads, 1);
  const int share = std::max(rows.largest_share(), 1);
  const auto passes = static_cast<int>(core::ceil_div(share, most_tile_rows));
  return {rows, hidden, intermediate, passes, static_cast<int>(core::ceil_div(share, passes))};
}

}  // namespace griffin::gcu
