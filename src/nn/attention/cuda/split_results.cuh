/// What the kernels with split-KV share: which tile and split a block has, and where its rows go.
#pragma once

#include "nn/attention/cuda/fragments.cuh"
#include "nn/attention/cuda/kernels.h"
#include "nn/common/cuda/pdl_launch.cuh"

namespace griffin::nn::attend {

struct TilePlace {
  int batch;
  int kv_head;
  int first_row;  ///< Among the rows that share the KV head.
  int split;
};

/// Blocks are counted by split, then tile, KV head and sequence. The longest causal tile is first.
__device__ __forceinline__ TilePlace place_in_grid(const SplitArguments& arguments, int tile_rows) {
  const unsigned tile = blockIdx.x / arguments.splits;
  const unsigned head = tile / arguments.row_tiles;
  const unsigned kv_heads = arguments.problem.shape.kv_heads;
  return {.batch = static_cast<int>(head / kv_heads),
          .kv_head = static_cast<int>(head % kv_heads),
          .first_row =
              static_cast<int>(arguments.row_tiles - 1 - tile % arguments.row_tiles) * tile_rows,
          .split = static_cast<int>(blockIdx.x % arguments.splits)};
}

/// None, or fewer, if the tile is past the sequence's rows or another launch serves them.
__device__ __forceinline__ int rows_in_tile(const SplitArguments& arguments,
                                            const Sequence& sequence, const TilePlace& place,
                                            int tile_rows) {
  if (!arguments.served.contains(sequence.queries)) return 0;
  return min(tile_rows, sequence.queries * arguments.problem.shape.group() - place.first_row);
}

__device__ __forceinline__ void add_scaled(float4& sum, float factor, float4 values) {
  sum = {sum.x + factor * values.x, sum.y + factor * values.y, sum.z + factor * values.z,
         sum.w + factor * values.w};
}

/// Where one split's result for one query goes: to `out`, or with several splits to the partials.
template <DType kType>
class RowResult {
 public:
  __device__ RowResult(const SplitArguments& arguments, const Sequence& sequence, Position query,
                       int split) {
    const Problem& problem = arguments.problem;
    if (arguments.splits == 1) {
      row_ = problem.out[problem.query_row(sequence, query.head, query.index)];
      return;
    }
    const int row = (query.batch * problem.shape.heads + query.head) * arguments.served.most;
    const std::int64_t slot = std::int64_t{row + query.index} * arguments.splits + split;
    row_ = arguments.partials.acc + slot * problem.shape.value_dim;
    statistics_ = arguments.partials.statistics + slot;
  }

  /// Calls `for_each_pair(write)`, where `write(column, first, second)` takes the accumulators of
  /// an even column and the next. One thread of the row `writes_statistics`.
  template <class ForEachPair>
  __device__ __forceinline__ void write(float maximum, float total, bool writes_statistics,
                                        const ForEachPair& for_each_pair) const {
    __builtin_assume(__isGlobal(row_));
    if (statistics_ == nullptr) {
      const float normalizer = normalizer_for(total);
      return for_each_pair([&](int column, float first, float second) {
        store_pair<kType>(row_, column, first * normalizer, second * normalizer);
      });
    }
    if (writes_statistics) *statistics_ = {maximum, total};
    for_each_pair([&](int column, float first, float second) {
      store_pair<DType::float32>(row_, column, first, second);
    });
  }

 private:
  void* row_;
  float2* statistics_ = nullptr;
};

}  // namespace griffin::nn::attend
