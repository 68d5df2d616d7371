/// How long the constant-time kernels' passes are. Plain host code, tested without a GPU.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/partition.h"
#include "ec/cuda/constant_time/kernels.h"
#include "ec/cuda/shape.h"

namespace griffin::ec::cuda::constant_time {

/// For each row of a pass: its elements, and its decoded point if it has one.
constexpr std::int64_t row_bytes(Form form) {
  const std::int64_t point = form == Form::fixed_base ? 0 : std::int64_t{sizeof(TableEntry)};
  return kElements * kWarpElementBytes / kWarpSize + point;
}

/// Whole turns for blocks of 256, 384 and 512 threads alike.
inline constexpr std::int64_t kRowsPerRound = 1536;

/// The rows of a pass that has `budget` bytes, in whole warps. Every thread inverts once a pass,
/// and by 16 rounds that is under 1% of the work.
constexpr std::int64_t pass_rows(Form form, std::int64_t rows, int processors,
                                 std::int64_t budget) {
  const std::int64_t round = processors * kRowsPerRound;
  const std::int64_t room = std::min(budget / row_bytes(form), 16 * round);
  if (core::round_up(rows, kWarpSize) <= room) return core::round_up(rows, kWarpSize);
  const std::int64_t unit = room >= round ? round : kWarpSize;
  return std::max<std::int64_t>(room / unit * unit, kWarpSize);
}

}  // namespace griffin::ec::cuda::constant_time
