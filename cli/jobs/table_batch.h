#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cli/read/batch.h"

namespace griffin::cli {

/// One column's bytes, row after row.
struct Field {
  std::vector<std::uint8_t> bytes;
  std::vector<std::int64_t> offsets{0};

  [[nodiscard]] std::int64_t rows() const { return std::ssize(offsets) - 1; }
  std::span<const std::uint8_t> operator[](std::int64_t row) const {
    return {bytes.data() + offsets[row], bytes.data() + offsets[row + 1]};
  }

  void truncate(std::int64_t rows) {
    offsets.resize(rows + 1);
    bytes.resize(offsets.back());
  }
};

/// The lines of a table of public values. Only its valid rows are in the fields.
struct TableBatch : Batch {
  std::array<Field, 3> fields;
  std::vector<std::int64_t> row_lines;  ///< Where in `lines` each of those is.

  [[nodiscard]] std::int64_t rows() const { return std::ssize(row_lines); }
};

}  // namespace griffin::cli
