/// Launches of the constant-time kernels, on the current device.
///
/// A pass takes two kernels: a multiplication leaves each row's product in Jacobian form in
/// scratch, and `launch_normalize` makes the results of them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ec/math/windows.h"
#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda::constant_time {

/// Of k·G. A window of 13 bits would take 256 KiB of shared memory.
inline constexpr int kWidestStagedWindow = 12;

/// Of k·P. The multiples of 384 threads then fill Hopper's shared memory. Three bits on 512 threads
/// are 5% slower.
inline constexpr int kPointWindow = 4;

/// The field elements that a row keeps in scratch.
inline constexpr int kX = 0, kY = 1, kZ = 2, kPrefix = 3, kElements = 4;

struct Pass {
  Multiplication job;
  /// The job's points, decoded: one a row, or one for all. An invalid one is all zeros.
  const TableEntry* points;
  std::byte* elements;  ///< kElements for each row, up to a whole warp.
  int processors;
  std::int64_t shared_memory;  ///< The most that a block may take.

  [[nodiscard]] constexpr const TableEntry* point_of(std::int64_t row) const {
    return points + (job.points.is_shared() ? 0 : row);
  }
};

/// The widest windows whose entries fit a block's shared memory.
WindowLayout fixed_base_layout(std::int64_t shared_memory);

/// k·G. After the layout's entries, `table` has one more: twice the last.
void launch_fixed_base(const Pass& pass, const TableView& table, const Context& context);

/// k·P.
void launch_variable_base(const Pass& pass, const Context& context);

/// Adds the rows' points to P + k·G, and writes results and statuses.
void launch_normalize(const Pass& pass, const Context& context);

}  // namespace griffin::ec::cuda::constant_time
