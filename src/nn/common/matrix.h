/// A tensor as most kernels see it. staging.h makes one of any view.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/partition.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// GPU kernels move this many bytes at a time.
inline constexpr std::int64_t kVectorBytes = 16;

/// Rows of adjacent elements, `pitch` elements apart. On a GPU `data` is aligned to kVectorBytes,
/// and so is every row unless there are no gaps between them.
template <class Void>
struct BasicMatrix {
  Void* data = nullptr;
  DType dtype = DType::float32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t pitch = columns;

  [[nodiscard]] Void* at(std::int64_t row, std::int64_t column) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return static_cast<Byte*>(data) + (row * pitch + column) * element_size(dtype);
  }

  [[nodiscard]] BasicMatrix part(core::Range of_rows, core::Range of_columns) const {
    return {at(of_rows.begin, of_columns.begin), dtype, of_rows.size(), of_columns.size(), pitch};
  }

  [[nodiscard]] BasicMatrix<const void> as_const() const {
    return {data, dtype, rows, columns, pitch};
  }
};

using Matrix = BasicMatrix<void>;
using ConstMatrix = BasicMatrix<const void>;

}  // namespace griffin::nn
