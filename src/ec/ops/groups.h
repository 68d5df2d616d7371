/// Rows that are groups of points, and their sums: a step that the back ends compute.
#pragma once

#include <cstdint>

#include "ec/ops/multiplication.h"

namespace griffin::ec {

/// An input with any number of values a row.
struct Groups {
  const std::uint8_t* values = nullptr;
  std::int64_t width = 0;
  const std::int64_t* offsets = nullptr;
  core::Range held{};  ///< The indices of the values that are there, from `values` on.

  /// Offsets on a GPU have not been checked before.
  [[nodiscard]] constexpr bool is_valid(std::int64_t row) const {
    return held.begin <= offsets[row] && offsets[row] <= offsets[row + 1] &&
           offsets[row + 1] <= held.end;
  }

  /// The indices of a row's values. An invalid row has none.
  [[nodiscard]] constexpr core::Range of(std::int64_t row) const {
    return is_valid(row) ? core::Range{offsets[row], offsets[row + 1]}
                         : core::Range{held.begin, held.begin};
  }

  constexpr const std::uint8_t* operator[](std::int64_t index) const {
    return values + (index - held.begin) * width;
  }
};

/// Every row gets a status, and a bad row's result is all zeros.
struct Summation {
  std::int64_t rows = 0;
  Groups points{};  ///< With no offsets, each row is one point, which is only encoded anew.
  Format point_format = Format::compressed;
  Format out_format = Format::compressed;
  std::uint8_t* out = nullptr;
  Status* status = nullptr;

  /// `point` counts only if the row is ok.
  template <class Field>
  GRIFFIN_HOST_DEVICE void finish(std::int64_t row, Status verdict,
                                  const Affine<Field>& point) const {
    std::uint8_t* const result = out + row * point_size(out_format);
    status[row] = verdict;
    if (verdict == Status::ok) return encode_point(point, out_format, result);
    GRIFFIN_NO_UNROLL
    for (int i = 0; i < point_size(out_format); ++i) result[i] = 0;
  }

  [[nodiscard]] constexpr Status verdict(std::int64_t row, bool valid_points, bool infinite) const {
    if (!points.is_valid(row)) return Status::invalid_offsets;
    return !valid_points ? Status::invalid_point : infinite ? Status::infinity : Status::ok;
  }
};

}  // namespace griffin::ec
