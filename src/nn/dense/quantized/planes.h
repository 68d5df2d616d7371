/// The plain form of a quantised matrix, from which each back end packs its own. It defines what
/// the codes mean. One source for the host and the GPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/float16.h"
#include "core/host_device.h"
#include "core/partition.h"
#include "griffin/nn/quantization.h"

namespace griffin::nn::quantized {

/// The weights that share a K-quant's scale and minimum.
inline constexpr std::int64_t kSuperBlock = 256;

constexpr bool is_k_quant(Scheme scheme) { return scheme >= Scheme::q4_k; }

constexpr bool has_minimums(Scheme scheme) {
  return scheme == Scheme::q4_k || scheme == Scheme::q5_k;
}

constexpr int code_bits(Scheme scheme) {
  if (scheme == Scheme::int4 || scheme == Scheme::q4_k) return 4;
  if (scheme == Scheme::q5_k) return 5;
  return scheme == Scheme::q6_k ? 6 : 8;
}

/// The code that stands for zero where groups have no zero points of their own.
constexpr int default_zero_point(Scheme scheme) {
  return scheme == Scheme::fp8 || has_minimums(scheme) ? 0 : 1 << (code_bits(scheme) - 1);
}

/// A float8_e4m3fn that is not NaN. In a float16's place, its bits mean 256 times less.
constexpr float widen_fp8(std::uint8_t code) {
  return 256 * core::widen(static_cast<core::Float16>((code & 0x80) << 8 | (code & 0x7f) << 7));
}

constexpr float float_at(const void* data, DType dtype, std::int64_t index) {
  if (dtype == DType::float32) return static_cast<const float*>(data)[index];
  if (dtype == DType::float16) return core::widen(static_cast<const core::Float16*>(data)[index]);
  return core::widen(static_cast<const core::BFloat16*>(data)[index]);
}

/// Dense row-major arrays, with QuantizedValues' names and shapes, in one block of memory. Those
/// that the format lacks are null. Scales are finite, and no fp8 code is NaN.
struct Planes {
  Quantization format;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t group_size = 0;  ///< The format's, with kWholeRow spelt out.
  std::int64_t groups = 0;      ///< In a row.
  std::int64_t scales_per_row = 0;
  std::int64_t bytes = 0;  ///< Of the whole block.

  std::uint8_t* codes = nullptr;
  void* scales = nullptr;
  std::uint8_t* zero_points = nullptr;
  std::uint8_t* group_scales = nullptr;
  core::Float16* minimums = nullptr;
  std::uint8_t* group_minimums = nullptr;

  /// With no `memory`, it gives only the sizes. Each array is aligned as `memory` is, up to 256.
  Planes(const Quantization& format, std::int64_t rows, std::int64_t columns,
         void* memory = nullptr)
      : format(format),
        rows(rows),
        columns(columns),
        group_size(format.group != kWholeRow ? format.group : std::max<std::int64_t>(columns, 1)),
        groups(core::ceil_div(columns, group_size)),
        scales_per_row(is_k_quant(format.scheme) ? columns / kSuperBlock : groups) {
    const auto place = [&]<class Element>(Element*& plane, std::int64_t row_bytes) {
      void* start = memory != nullptr ? static_cast<std::byte*>(memory) + bytes : nullptr;
      plane = static_cast<Element*>(start);
      bytes += core::round_up(rows * row_bytes, 256);
    };
    place(codes, columns);
    place(scales, scales_per_row * element_size(format.scale_dtype));
    if (format.zero_points) place(zero_points, groups);
    if (is_k_quant(format.scheme)) place(group_scales, groups);
    if (has_minimums(format.scheme)) {
      place(minimums, scales_per_row * element_size(DType::float16));
      place(group_minimums, groups);
    }
  }

  // In every scheme, a weight is scale · (code - zero_point) - minimum.

  [[nodiscard]] GRIFFIN_HOST_DEVICE float scale(std::int64_t row, std::int64_t group) const {
    if (group_scales == nullptr) return float_at(scales, format.scale_dtype, row * groups + group);
    return float_at(scales, DType::float16, super_block(row, group)) *
           static_cast<float>(static_cast<std::int8_t>(group_scales[row * groups + group]));
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE int zero_point(std::int64_t row, std::int64_t group) const {
    return zero_points != nullptr ? zero_points[row * groups + group]
                                  : default_zero_point(format.scheme);
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE float minimum(std::int64_t row, std::int64_t group) const {
    if (minimums == nullptr) return 0;
    return core::widen(minimums[super_block(row, group)]) *
           static_cast<float>(group_minimums[row * groups + group]);
  }

  /// It rounds once at most, so a fused multiply-add gives the same.
  [[nodiscard]] GRIFFIN_HOST_DEVICE float value(std::int64_t row, std::int64_t column) const {
    const std::int64_t group = column / group_size;
    const std::uint8_t code = codes[row * columns + column];
    const float steps = format.scheme == Scheme::fp8
                            ? widen_fp8(code)
                            : static_cast<float>(code - zero_point(row, group));
    return scale(row, group) * steps - minimum(row, group);
  }

  /// A group's index into a K-quant's `scales` and `minimums`.
  [[nodiscard]] GRIFFIN_HOST_DEVICE std::int64_t super_block(std::int64_t row,
                                                             std::int64_t group) const {
    return row * scales_per_row + group * group_size / kSuperBlock;
  }
};

}  // namespace griffin::nn::quantized
