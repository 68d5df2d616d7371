/// A batch as a struct of arrays: what code that only moves or divides rows needs to know of it.
#pragma once

#include <cstdint>
#include <vector>

#include "core/partition.h"

namespace griffin::core {

struct Column {
  void* data = nullptr;    ///< Never written, unless it is an output's.
  std::int64_t width = 0;  ///< The bytes of a row. A column that a call leaves out has none.
  bool is_output = false;
  bool is_secret = false;  ///< Every copy of it must be wiped.
  bool is_shared = false;  ///< One row serves all.

  [[nodiscard]] std::int64_t stride() const { return is_shared ? 0 : width; }
  [[nodiscard]] std::int64_t bytes(std::int64_t rows) const {
    return is_shared ? width : rows * width;
  }
  [[nodiscard]] std::uint8_t* row(std::int64_t index) const {
    return static_cast<std::uint8_t*>(data) + index * stride();
  }
};

struct Columns {
  std::int64_t rows = 0;
  std::vector<Column> list{};

  [[nodiscard]] Columns slice(Range range) const;

  /// The bytes that hold them all, one after another, each aligned like a Buffer.
  [[nodiscard]] std::int64_t packed_size() const;

  /// The same columns, laid out like that in `buffer`. It copies nothing.
  [[nodiscard]] Columns packed_into(void* buffer) const;
};

}  // namespace griffin::core
