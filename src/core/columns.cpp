#include "core/columns.h"

#include <algorithm>
#include <utility>

#include "core/scratch.h"

namespace griffin::core {

Columns Columns::slice(Range range) const {
  Columns part{range.size(), list};
  for (Column& column : part.list) {
    column.data = column.row(range.begin);
    if (column.offsets != nullptr) column.offsets += range.begin;
  }
  return part;
}

Columns Columns::largest_slice(std::int64_t length, std::int64_t step) const {
  Columns largest{std::min(rows, length), list};
  for (Column& column : largest.list) {
    const std::int64_t* const offsets = std::exchange(column.offsets, nullptr);
    if (offsets == nullptr) continue;
    column.is_shared = true;
    column.count = 0;
    for (std::int64_t first = 0; first < rows; first += step) {
      column.count =
          std::max(column.count, offsets[std::min(rows, first + length)] - offsets[first]);
    }
  }
  return largest;
}

std::int64_t Columns::packed_size() const {
  std::int64_t size = 0;
  for (const Column& column : list) size += round_up(column.bytes(rows), kBufferAlignment);
  return size;
}

Columns Columns::packed_into(void* buffer) const {
  Columns packed = *this;
  auto* next = static_cast<std::byte*>(buffer);
  for (Column& column : packed.list) {
    column.data = column.width > 0 ? next : nullptr;
    next += round_up(column.bytes(rows), kBufferAlignment);
  }
  return packed;
}

}  // namespace griffin::core
