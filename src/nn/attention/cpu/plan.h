/// The choice of path, tile, split and threads on the CPU, and the memory that they need.
#pragma once

#include <cstdint>

#include "core/partition.h"
#include "nn/attention/problem.h"

namespace griffin::nn::attend {

/// In prefill, vectors run along the rows, in panels of this many or a divisor of it.
inline constexpr int kWidestPanel = 64;
inline constexpr int kMostTileRows = 256;

/// With no more rows than this for a KV head, vectors run along the head instead.
inline constexpr int kMostDecodingRows = 16;

/// The keys of one step. A panel's scores and the block's values fit the L1 or L2 cache together.
inline constexpr int kPrefillKeys = 96;
inline constexpr int kDecodingKeys = 32;

/// The floats in a cache line, and in the widest vector.
inline constexpr int kLineFloats = 16;

struct CpuPlan {
  bool decoding = false;
  int tile_rows = 0;
  int row_tiles = 0;  ///< For each KV head.
  int splits = 1;     ///< Tasks that share a decoding tile's keys.
  int threads = 1;

  [[nodiscard]] constexpr std::int64_t tasks(const Shape& shape) const {
    return std::int64_t{shape.batch} * shape.kv_heads * row_tiles * splits;
  }
};

CpuPlan plan_cpu(const Shape& shape, int available_threads);

/// No plan has more rows times splits, unless it has one split.
std::int64_t most_cpu_partial_rows(int available_threads);

/// Where one thread's buffers start, in floats. Each starts a cache line.
struct ThreadLayout {
  int pitch;  ///< Of a row. It is an odd number of lines, so a column spreads over all cache sets.
  int queries = 0;
  int acc;
  int maxima;
  int totals;
  int keys;
  int values;
  int scores;
  int gathered;  ///< Rows of bfloat16, on their way into tiles.
  int weights;   ///< The tiles of a panel's weights.
  int floats;

  constexpr ThreadLayout(int tile_rows, int head_dim)
      : pitch(static_cast<int>(core::ceil_div(head_dim, kLineFloats) | 1) * kLineFloats),
        acc(tile_rows * pitch),
        maxima(acc + tile_rows * pitch),
        totals(maxima + tile_rows),
        keys(totals + tile_rows),
        values(keys + kPrefillKeys * pitch),
        scores(values + kPrefillKeys * pitch),
        gathered(scores + kPrefillKeys * kWidestPanel),
        weights(gathered + kPrefillKeys * pitch / 2),
        floats(weights + kPrefillKeys * kWidestPanel) {}
};

}  // namespace griffin::nn::attend
