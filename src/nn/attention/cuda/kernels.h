/// What the host needs to launch the attention kernels.
#pragma once

#include <cuda.h>
#include <vector_types.h>

#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {

/// What the splits leave for the merge. It is indexed by sequence, head, query and split, as if
/// each sequence had the most queries that the launch serves.
struct Partials {
  float* acc = nullptr;          ///< A head of weighted values each.
  float2* statistics = nullptr;  ///< The largest score, and the sum of the weights relative to it.
};

/// Of the kernels with split-KV, and of their merge.
struct SplitArguments {
  Problem problem;
  QueryRange served;
  int row_tiles;
  int splits;
  Partials partials;
  /// Whether PDL dependents are launched only once the keys have been read. Blocks that start
  /// beside these land unevenly, which costs a long kernel more than an early start gains.
  bool holds_next = false;
};

using SplitKernel = void (*)(SplitArguments);

SplitKernel find_decode_kernel(DType dtype, int head_dim);
SplitKernel find_mma_kernel(DType dtype, int head_dim, bool decoding);
SplitKernel find_float32_kernel(int head_dim, bool decoding);

/// A warp of the merge takes this many columns of one row.
inline constexpr int kMergeColumns = 16;
inline constexpr int kMergeWarps = 4;

SplitKernel find_merge_kernel(DType dtype);

/// A warp's results leave in slabs of this many rows.
inline constexpr int kHopperWarpRows = 16;

/// A tile goes in pieces if the tensor lacks some of its rows, since TMA is slow to fill those with
/// zeros, or if its rows are in several blocks of a paged cache.
struct HeadMaps {
  CUtensorMap whole;
  CUtensorMap piece;
};

struct HopperArguments {
  HeadMaps q;  ///< In boxes of kHopperRows, and of kHopperWarpRows.
  HeadMaps k;  ///< In boxes of the tile's keys, and of `piece_keys`, as is v.
  HeadMaps v;
  HeadMaps out;  ///< In boxes of kHopperWarpRows, and of one row.
  Problem problem;
  QueryRange served;
  TileOrder order;
  int piece_keys;
};

struct HopperKernel {
  void (*function)(HopperArguments);
  unsigned threads;
  std::int64_t shared_bytes;
};

/// For kHopperTiles[tile].
HopperKernel find_hopper_kernel(DType dtype, int tile);

}  // namespace griffin::nn::attend
