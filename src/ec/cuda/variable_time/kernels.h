/// Launches of the variable-time kernels, on the current device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ec/cuda/shape.h"
#include "ec/math/recoding.h"
#include "ec/math/variable_base.h"
#include "ec/math/windows.h"
#include "ec/math/xyzz_sum.h"
#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda::variable_time {

/// At most `shape.pass_rows` rows of a job, with the memory that their kernels share.
struct Pass {
  Multiplication job;
  TableView table;
  Shape shape;
  bool* has_slow_rows;  ///< One for each block.
  /// The job's points, decoded: one a row, or one for all. An invalid one is all zeros.
  TableEntry* points;
  std::byte* slots;
  std::byte* thread_elements;

  [[nodiscard]] constexpr const TableEntry* point_of(std::int64_t row) const {
    return points + (job.points.is_shared() ? 0 : row);
  }
};

inline constexpr int kFixedBaseSlotElements = XyzzSum::kElements;
inline constexpr int kVariableBaseSlotElements = 3;

constexpr int elements_for_multiples(SignedWindows windows) {
  return windows.multiples() * kCoordinates;
}

/// The fast path of k·G and P + k·G.
void launch_fixed_base(const Pass& pass, const Context& context);

/// The fast path of k·P. A shared scalar always uses GLV.
void launch_variable_base(const Pass& pass, SignedWindows windows, const Context& context);

/// Finishes the rows that a fast path left: invalid ones, and those that met an equal or opposite
/// point.
void launch_slow_rows(const Pass& pass, const Context& context);

}  // namespace griffin::ec::cuda::variable_time
