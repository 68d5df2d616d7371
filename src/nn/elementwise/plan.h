/// How element-wise work is divided among a CPU's threads and a GPU's blocks.
#pragma once

#include <cstdint>

#include "nn/elementwise/jobs.h"

namespace griffin::nn::elementwise {

/// Threads for that many elements. With one, the work runs directly on the caller's.
int cpu_workers(std::int64_t elements, int available);

/// The same job as one long row, if no operand has gaps or repeats.
Map flattened(const Map& job);

inline constexpr int kBlockThreads = 256;

/// Independent loads that a thread of the map kernel has in flight for each input. A 16-bit pack
/// takes twice the arithmetic, during which the thread asks nothing of memory.
constexpr int packs_per_thread(std::int64_t element_bytes) { return element_bytes == 2 ? 2 : 1; }

/// A block takes a contiguous piece of each of `block_rows` rows.
struct MapPlan {
  int row_threads = 0;
  int block_rows = 0;
  std::int64_t pieces = 0;          ///< Of a row: the grid's width.
  std::int64_t grid_rows = 0;       ///< Blocks go round again if this does not cover the rows.
  std::int64_t packed_columns = 0;  ///< The rest of a row goes an element at a time.
};

MapPlan plan_map(const Map& job);

/// Heads that share a thread's sines and cosines. Small calls spread out instead.
int heads_per_thread(const HeadsShape& shape);

/// Whether a GPU can move the job's elements kVectorBytes at a time.
bool moves_in_packs(const BroadcastAdd& job);
bool moves_in_packs(const Rope& job);
bool moves_in_packs(const Append& job);
bool moves_in_packs(const Lookup& job);

}  // namespace griffin::nn::elementwise
