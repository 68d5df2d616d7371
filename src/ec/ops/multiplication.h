/// A batch of scalar multiplications: the step of an operation that the back ends compute.
#pragma once

#include <cstdint>
#include <optional>

#include "core/host_device.h"
#include "core/partition.h"
#include "ec/math/encoding.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

enum class Form : std::uint8_t {
  fixed_base,      ///< k·G
  variable_base,   ///< k·P
  fixed_base_add,  ///< P + k·G, where k may be zero
};

GRIFFIN_HOST_DEVICE bool is_valid_scalar(Form form, const Uint256& k) {
  return form == Form::fixed_base_add ? is_valid_tweak(k) : is_valid_key(k);
}

constexpr std::optional<Format> format_of_width(std::int64_t width) {
  for (const Format format : {Format::compressed, Format::uncompressed, Format::xonly}) {
    if (point_size(format) == width) return format;
  }
  return std::nullopt;
}

/// An input with a value for each row, or, with a stride of zero, one value for all.
struct InputColumn {
  const std::uint8_t* data = nullptr;
  std::int64_t stride = 0;

  [[nodiscard]] constexpr bool is_shared() const { return stride == 0; }
  constexpr const std::uint8_t* operator[](std::int64_t row) const { return data + row * stride; }
};

/// Kernels take it by value. Every row gets a status, and a bad row's result is all zeros.
struct Multiplication {
  Form form = Form::fixed_base;
  Format point_format = Format::compressed;
  Format out_format = Format::compressed;
  std::int64_t rows = 0;
  InputColumn points{};  ///< Null for k·G.
  InputColumn scalars{};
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

  [[nodiscard]] constexpr Multiplication slice(core::Range range) const {
    Multiplication part = *this;
    part.rows = range.size();
    part.points.data = points[range.begin];
    part.scalars.data = scalars[range.begin];
    part.out = out_row(range.begin);
    part.status = status + range.begin;
    return part;
  }
};

}  // namespace griffin::ec
