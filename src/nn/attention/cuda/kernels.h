/// What the host needs to launch the attention kernels.
#pragma once

#include <cuda.h>

#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {

/// What the splits leave for the merge, indexed by row times splits plus split.
struct Partials {
  float* acc = nullptr;         ///< A head of weighted values each.
  float* statistics = nullptr;  ///< The largest score, and the sum of the weights relative to it.
};

struct PortableArguments {
  Problem problem;
  PortablePlan plan;
  Partials partials;
  /// Whether the merge launches its PDL dependents only once the splits are done. Blocks that start
  /// beside the splits' land unevenly, which costs a long kernel more than an early start gains.
  bool holds_next = false;
};

using PortableKernel = void (*)(PortableArguments);

PortableKernel find_mma_kernel(DType dtype, int head_dim, bool decoding);
PortableKernel find_float32_kernel(int head_dim, bool decoding);

/// A warp of the merge takes this many columns of one row.
inline constexpr int kMergeColumns = 16;
inline constexpr int kMergeWarps = 4;

PortableKernel find_merge_kernel(DType dtype);

/// A warp's results leave in slabs of this many rows.
inline constexpr int kHopperWarpRows = 16;

struct HopperArguments {
  CUtensorMap q;  ///< In boxes of kHopperRows.
  CUtensorMap k;  ///< In boxes of the tile's keys, as is v.
  CUtensorMap v;
  CUtensorMap out;  ///< In boxes of kHopperWarpRows.
  Problem problem;
  TileOrder order;
};

struct HopperKernel {
  void (*function)(HopperArguments);
  unsigned threads;
  std::int64_t shared_bytes;
};

/// For kHopperTiles[tile].
HopperKernel find_hopper_kernel(DType dtype, int tile);

}  // namespace griffin::nn::attend
