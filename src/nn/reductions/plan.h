/// How reductions are divided among a CPU's threads and a GPU's blocks.
#pragma once

#include <cstdint>

#include "nn/reductions/jobs.h"

namespace griffin::nn::reductions {

/// Threads for that many rows, each of which stays with one. With one thread, the work runs
/// directly on the caller's.
int cpu_workers(std::int64_t rows, std::int64_t columns, int available);

/// Whether a CPU should write a norm's result straight to memory, since no cache would keep it.
bool writes_past_caches(const Rows& job);

/// The most that a thread holds of a row at a time.
inline constexpr int kRowPacks = 4;
inline constexpr int kMostRowThreads = 1024;

enum class RowAccess : std::uint8_t {
  held,      ///< Read once, in packs, and kept in registers.
  reread,    ///< Too long for that, so each pass reads it again, mostly from the cache.
  unpacked,  ///< As `reread`, an element at a time, because rows do not end on a pack.
};

struct RowPlan {
  RowAccess access = RowAccess::held;
  int row_threads = 0;  ///< A power of two up to a warp, or else whole warps.
  int block_rows = 0;   ///< One, if a row has several warps.
  std::int64_t blocks = 0;
};

/// It depends on no stride or address, so every view of the same values gives the same bits.
RowPlan plan_rows(std::int64_t rows, std::int64_t columns, DType dtype, int processors);

/// How many rows beyond its own a block asks L2 to fetch.
int rows_to_prefetch(const Rows& job);

inline constexpr int kVarianceThreads = 256;
inline constexpr int kVariancePacks = 4;  ///< In a thread's tile.

/// Blocks that each take a contiguous range. A lone block writes the result, with no merge kernel.
/// It never shrinks as `count` grows.
int variance_blocks(std::int64_t count, DType dtype, int processors);

}  // namespace griffin::nn::reductions
