/// Chooses a group's scale, zero point and codes. One source for the host and the GPU, which give
/// the same bits: sums have a fixed order, and no product is fused with an addition.
///
/// Rounding to the nearest, with the largest weight on the last code, is only one of many scales
/// that nearly fit. So it tries several, and keeps the one with the least squared error.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/float16.h"
#include "core/host_device.h"
#include "nn/dense/quantized/planes.h"

namespace griffin::nn::quantized {
namespace search {

inline constexpr float kLargestFp8 = 448;

/// Smaller scales would have no finite reciprocal.
inline constexpr float kLeastScale = 0x1p-126F;

GRIFFIN_HOST_DEVICE float times(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

GRIFFIN_HOST_DEVICE float magnitude(float value) { return value < 0 ? -value : value; }

/// Rounds to an integer in [low, high], ties to even.
GRIFFIN_HOST_DEVICE float nearest(float value, float low, float high) {
  constexpr float kNoFraction = 0x1.8p23F;
  return std::min(std::max(value, low), high) + kNoFraction - kNoFraction;
}

/// Rounds to the nearest float8_e4m3fn, ties to even, and saturates.
GRIFFIN_HOST_DEVICE std::uint8_t narrow_fp8(float value) {
  using core::float_bits::bits_of;
  const float size = std::min(magnitude(value), float{kLargestFp8});
  const std::uint32_t normal = core::float_bits::round_off(bits_of(size) - ((127 - 7) << 23), 20);
  // The last place of 2^14 is fp8's smallest step, so the addition does the rounding.
  const std::uint32_t denormal = bits_of(size + 0x1p14F) - bits_of(0x1p14F);
  return static_cast<std::uint8_t>((bits_of(value) >> 24 & 0x80) |
                                   (size < 0x1p-6F ? denormal : normal));
}

/// The nearest scale that `dtype` holds, and that can be divided by.
GRIFFIN_HOST_DEVICE float storable(float scale, DType dtype) {
  const float least = dtype == DType::float16 ? 0x1p-24F : kLeastScale;
  if (magnitude(scale) < least) return scale < 0 ? -least : least;
  if (dtype == DType::float16) return core::widen(core::narrow<core::Float16>(scale));
  return dtype == DType::bfloat16 ? core::widen(core::narrow<core::BFloat16>(scale)) : scale;
}

GRIFFIN_HOST_DEVICE void store_scale(float scale, const Planes& out, std::int64_t index) {
  if (out.format.scale_dtype == DType::float32) {
    static_cast<float*>(out.scales)[index] = scale;
  } else if (out.format.scale_dtype == DType::float16) {
    static_cast<core::Float16*>(out.scales)[index] = core::narrow<core::Float16>(scale);
  } else {
    static_cast<core::BFloat16*>(out.scales)[index] = core::narrow<core::BFloat16>(scale);
  }
}

/// The values scale · (code - zero_point), for codes from 0 to `top`.
struct Grid {
  float scale;
  float zero_point;
  float top;

  [[nodiscard]] GRIFFIN_HOST_DEVICE float steps_to(float weight_over_scale) const {
    return nearest(weight_over_scale, -zero_point, top - zero_point);
  }
};

/// In units of `unit`, so that no square overflows.
template <class Element>
GRIFFIN_HOST_DEVICE float squared_error(const Element* weights, std::int64_t count,
                                        const Grid& grid, float unit) {
  const float reciprocal = 1 / grid.scale;
  float sum = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const float exact = times(core::widen(weights[i]), reciprocal);
    const float error = exact - grid.steps_to(exact);
    sum += times(error, error);
  }
  const float ratio = grid.scale / unit;
  return times(sum, times(ratio, ratio));
}

/// `low` and `high` bound the weights and zero.
template <class Element>
GRIFFIN_HOST_DEVICE Grid best_grid(const Element* weights, std::int64_t count, float low,
                                   float high, const Quantization& format) {
  const auto half = static_cast<float>(default_zero_point(format.scheme));
  const float top = 2 * half - 1;
  // There is one more code below zero than above, so the scale's sign gives it to the extreme.
  const float plain =
      format.zero_points ? high / top - low / top : (high > -low ? -high : -low) / half;
  const float spacing = format.scheme == Scheme::int4 ? 1.0F / 64 : 1.0F / 256;
  const float unit = storable(plain, format.scale_dtype);
  Grid best{};
  float least = 0;
  for (int trial = 0; trial < 16; ++trial) {
    const float factor = 1 + times(static_cast<float>(trial - 6), spacing);
    const float scale = storable(times(plain, factor), format.scale_dtype);
    const float centred = (top - low / scale - high / scale) / 2;
    const Grid grid{scale, format.zero_points ? nearest(centred, 0, top) : half, top};
    const float error = squared_error(weights, count, grid, unit);
    if (trial == 0 || error < least) {
      best = grid;
      least = error;
    }
  }
  return best;
}

}  // namespace search

/// Fills in one group of `out`, whose scheme is int4, int8 or fp8. `weights` is the whole row, of
/// float, core::Float16 or core::BFloat16. If a weight is not finite, the group's scale is NaN.
template <class Element>
GRIFFIN_HOST_DEVICE void quantize_group(const Element* weights, std::int64_t row,
                                        std::int64_t group, const Planes& out) {
  const std::int64_t first = group * out.group_size;
  const std::int64_t count = std::min(out.group_size, out.columns - first);
  const std::int64_t index = row * out.groups + group;
  std::uint8_t* codes = out.codes + row * out.columns + first;
  weights += first;

  float low = 0;
  float high = 0;
  float zero_or_nan = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const float weight = core::widen(weights[i]);
    low = std::min(low, weight);
    high = std::max(high, weight);
    zero_or_nan += search::times(weight, 0);
  }
  if (zero_or_nan != 0) return search::store_scale(zero_or_nan, out, index);

  if (out.format.scheme == Scheme::fp8) {
    const float scale =
        search::storable(std::max(-low, high) / search::kLargestFp8, out.format.scale_dtype);
    for (std::int64_t i = 0; i < count; ++i)
      codes[i] = search::narrow_fp8(core::widen(weights[i]) / scale);
    return search::store_scale(scale, out, index);
  }
  const search::Grid grid = search::best_grid(weights, count, low, high, out.format);
  const float reciprocal = 1 / grid.scale;
  for (std::int64_t i = 0; i < count; ++i) {
    const float steps = grid.steps_to(search::times(core::widen(weights[i]), reciprocal));
    codes[i] = static_cast<std::uint8_t>(steps + grid.zero_point);
  }
  search::store_scale(grid.scale, out, index);
  if (out.zero_points != nullptr)
    out.zero_points[index] = static_cast<std::uint8_t>(grid.zero_point);
}

}  // namespace griffin::nn::quantized
