#pragma once

#include <cstdint>
#include <string_view>

#include "core/host_device.h"
#include "core/partition.h"
#include "griffin/ec.h"

namespace griffin::ec {

enum class Operation : std::uint8_t { public_keys, multiply, tweak_add };

constexpr std::string_view name_of(Operation operation) {
  return operation == Operation::public_keys ? "public_keys"
         : operation == Operation::multiply  ? "multiply"
                                             : "tweak_add";
}

/// An input with a value for each row, or, with a stride of zero, one value for all.
struct Column {
  const std::uint8_t* data = nullptr;
  std::int64_t stride = 0;

  [[nodiscard]] constexpr bool is_shared() const { return stride == 0; }
  constexpr const std::uint8_t* operator[](std::int64_t row) const { return data + row * stride; }
};

/// A call whose arguments have been checked: all that a back end sees of it.
struct Job {
  Operation operation = Operation::public_keys;
  Format point_format = Format::compressed;
  Format out_format = Format::compressed;
  std::int64_t rows = 0;
  Column points{};  ///< Null for public_keys.
  Column scalars{};
  std::uint8_t* out = nullptr;
  Status* status = nullptr;

  [[nodiscard]] constexpr std::uint8_t* out_row(std::int64_t row) const {
    return out + row * point_size(out_format);
  }

  GRIFFIN_HOST_DEVICE void reject(std::int64_t row, Status cause) const {
    status[row] = cause;
    GRIFFIN_NO_UNROLL
    for (int i = 0; i < point_size(out_format); ++i) out_row(row)[i] = 0;
  }

  [[nodiscard]] constexpr Job slice(core::Range range) const {
    Job part = *this;
    part.rows = range.size();
    part.points.data = points[range.begin];
    part.scalars.data = scalars[range.begin];
    part.out = out_row(range.begin);
    part.status = status + range.begin;
    return part;
  }
};

}  // namespace griffin::ec
