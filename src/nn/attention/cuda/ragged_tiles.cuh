/// The tiles of a ragged batch, which only the device can count.
#pragma once

#include "core/cuda/ptx/warp.cuh"
#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {

/// Ranks them sequence after sequence, and within each the longest causal tile first. A warp scans
/// 32 sequences at a time.
class RaggedTiles {
 public:
  struct Tile {
    int batch;  ///< The number of sequences, if the rank is past the last tile.
    int index;
    int count;      ///< Of its sequence's tiles.
    bool is_first;  ///< Whether that is the first sequence that has any.

    /// For a static order. After the first sequence, causal tiles grow and then shrink, so that
    /// their length never jumps. A jump would load only some of the blocks.
    [[nodiscard]] __device__ int folded_index() const {
      if (is_first) return index;
      return 2 * index < count ? 2 * index : 2 * (count - index) - 1;
    }
  };

  /// By a whole warp, with a rank that never falls. A query counts as `query_rows` of a tile.
  template <int kTileRows>
  __device__ __forceinline__ Tile find(const Problem& problem, QueryRange served, int query_rows,
                                       int rank) {
    const int lane = ptx::lane_index();
#pragma unroll 1
    for (; first_ < problem.shape.batch; first_ += ptx::kWarpThreads) {
      const int queries =
          first_ + lane < problem.shape.batch ? problem.sequence(first_ + lane).queries : 0;
      const int own = served.contains(queries) ? (queries * query_rows - 1) / kTileRows + 1 : 0;
      int through = own;
#pragma unroll
      for (int distance = 1; distance < ptx::kWarpThreads; distance *= 2) {
        const int earlier = __shfl_up_sync(~0U, through, distance);
        if (lane >= distance) through += earlier;
      }
      through += before_;
      const int owner = __popc(__ballot_sync(~0U, through <= rank));
      const int end = __shfl_sync(~0U, through, min(owner, ptx::kWarpThreads - 1));
      if (owner < ptx::kWarpThreads) {
        const int count = __shfl_sync(~0U, own, owner);
        return {first_ + owner, end - 1 - rank, count, count == end};
      }
      before_ = end;
    }
    return {problem.shape.batch, 0, 0, true};
  }

 private:
  int first_ = 0;   ///< Of the sequences that the scan has reached.
  int before_ = 0;  ///< The tiles of all before it.
};

}  // namespace griffin::nn::attend
