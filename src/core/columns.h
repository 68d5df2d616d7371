/// A batch as a struct of arrays: what code that only moves or divides rows needs to know of it.
#pragma once

#include <cstdint>
#include <vector>

#include "core/partition.h"

namespace griffin::core {

struct Column {
  void* data = nullptr;    ///< Never written, unless it is an output's.
  std::int64_t width = 0;  ///< The bytes of a value. A column that a call leaves out has none.
  bool is_output = false;
  bool is_secret = false;  ///< Every copy of it must be wiped.
  bool is_shared = false;  ///< The same `count` values serve every row.
  bool has_end = false;    ///< One more value follows the last row, as with offsets.
  std::int64_t count = 1;
  /// For an input with a group of values a row: where each begins, and the last ends. They are on
  /// the host, wherever the values are. `data` is the first group.
  const std::int64_t* offsets = nullptr;

  [[nodiscard]] std::int64_t stride() const { return is_shared ? 0 : width; }
  [[nodiscard]] std::int64_t bytes(std::int64_t rows) const {
    return width * (is_shared ? count : values_before(rows) + (has_end ? 1 : 0));
  }
  [[nodiscard]] std::uint8_t* row(std::int64_t index) const {
    return static_cast<std::uint8_t*>(data) + values_before(index) * stride();
  }
  [[nodiscard]] std::int64_t values_before(std::int64_t index) const {
    return offsets != nullptr ? offsets[index] - offsets[0] : index;
  }
};

struct Columns {
  std::int64_t rows = 0;
  std::vector<Column> list{};

  [[nodiscard]] Columns slice(Range range) const;

  /// Columns as large as any `length` rows that start at a multiple of `step`.
  [[nodiscard]] Columns largest_slice(std::int64_t length, std::int64_t step) const;

  /// The bytes that hold them all, one after another, each aligned like a Buffer.
  [[nodiscard]] std::int64_t packed_size() const;

  /// The same columns, laid out like that in `buffer`. It copies nothing.
  [[nodiscard]] Columns packed_into(void* buffer) const;
};

}  // namespace griffin::core
