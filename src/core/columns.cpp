#include "core/columns.h"

#include "core/scratch.h"

namespace griffin::core {

Columns Columns::slice(Range range) const {
  Columns part{range.size(), list};
  for (Column& column : part.list) column.data = column.row(range.begin);
  return part;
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
