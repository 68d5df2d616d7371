/// Chooses a group's scale, zero point and codes. One source for the host and the GPU, which give
/// the same bits: sums have a fixed order, and no product is fused with an addition.
///
/// Rounding to the nearest, with the largest weight on the last code, is only one of many scales
/// that nearly fit. So it tries several, and keeps the one with the least squared error, in which
/// large weights count for more. Counted alike they get clipped, and a model loses more than it
/// would with no search at all.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/float16.h"
#include "core/host_device.h"
#include "nn/dense/quantized/planes.h"

namespace griffin::nn::quantized {
namespace search {

using core::float_bits::bits_of;
using core::float_bits::kSign;
using core::float_bits::to_float;

inline constexpr int kTrials = 16;

/// An error counts this much, plus the square of its weight as a share of the codes' reach.
inline constexpr float kLeastImportance = 0.125F;

inline constexpr float kInfinite = std::numeric_limits<float>::infinity();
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

// These two have no branch, which would keep a loop from being vectorised.

GRIFFIN_HOST_DEVICE float magnitude(float value) { return to_float(bits_of(value) & ~kSign); }

GRIFFIN_HOST_DEVICE float select(bool condition, float yes, float no) {
  return to_float(core::float_bits::select(condition, bits_of(yes), bits_of(no)));
}

/// Rounds to an integer in [low, high], ties to even. `value` is below 2^22.
GRIFFIN_HOST_DEVICE float nearest(float value, float low, float high) {
  constexpr float kNoFraction = 0x1.8p23F;
  const float rounded = value + kNoFraction - kNoFraction;
  const float raised = rounded > low ? rounded : low;
  return raised < high ? raised : high;
}

/// Rounds to the nearest float8_e4m3fn, ties to even, and saturates.
GRIFFIN_HOST_DEVICE std::uint8_t narrow_fp8(float value) {
  const float size = std::min(magnitude(value), float{kLargestFp8});
  const std::uint32_t normal = core::float_bits::round_off(bits_of(size) - ((127 - 7) << 23), 20);
  // The last place of 2^14 is fp8's smallest step, so the addition does the rounding.
  const std::uint32_t denormal = bits_of(size + 0x1p14F) - bits_of(0x1p14F);
  return static_cast<std::uint8_t>((bits_of(value) >> 24 & 0x80) |
                                   (size < 0x1p-6F ? denormal : normal));
}

/// The nearest scale that `dtype` holds, and that can be divided by.
GRIFFIN_HOST_DEVICE float storable(float scale, DType dtype) {
  const float least = select(dtype == DType::float16, 0x1p-24F, kLeastScale);
  const float raised =
      select(magnitude(scale) < least, to_float(bits_of(least) | (bits_of(scale) & kSign)), scale);
  return select(
      dtype == DType::float16, core::widen(core::narrow<core::Float16>(raised)),
      select(dtype == DType::bfloat16, core::widen(core::narrow<core::BFloat16>(raised)), raised));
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

/// The values scale · steps, for whole steps from `low` to `high`.
struct Grid {
  float scale;
  float low;
  float high;
};

/// `low` and `high` bound the weights and zero. The trials are the inner loops, which compilers
/// vectorise.
template <class Element>
GRIFFIN_HOST_DEVICE Grid best_grid(const Element* weights, std::int64_t count, float low,
                                   float high, const Quantization& format) {
  const auto half = static_cast<float>(default_zero_point(format.scheme));
  const float top = 2 * half - 1;
  // There is one more code below zero than above, so the scale's sign gives it to the extreme.
  const float extreme = high > -low ? high : low;
  const float plain = format.zero_points ? high / top - low / top : -extreme / half;
  // No weight may be rounded up out of its type's range.
  const float largest = format.scale_dtype == DType::float16 ? 65504 : 0x1.fep127F;
  // Finer steps repay clipping the extreme by up to a code or so, which with 8 bits is far less.
  const float spacing = format.scheme == Scheme::int4 ? 1.0F / 64 : 1.0F / 256;
  const int finer_trials = format.scheme == Scheme::int4 ? 6 : 2;
  const float unit = 1 / storable(plain, format.scale_dtype);

  float scales[kTrials];
  float reciprocals[kTrials];
  float lows[kTrials];
  float highs[kTrials];
  float errors[kTrials];
  for (int t = 0; t < kTrials; ++t) {
    const float factor = 1 + times(static_cast<float>(t - finer_trials), spacing);
    scales[t] = storable(times(plain, factor), format.scale_dtype);
    reciprocals[t] = 1 / scales[t];
    const float centred = times(top - times(low + high, reciprocals[t]), 0.5F);
    lows[t] = -select(format.zero_points, nearest(centred, 0, top), half);
    highs[t] = lows[t] + top;
    const float reach =
        times(scales[t], nearest(times(extreme, reciprocals[t]), lows[t], highs[t]));
    errors[t] = select(magnitude(reach) > largest, kInfinite, 0);
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const float weight = core::widen(weights[i]);
    const float size = times(times(weight, unit), 1 / half);
    const float importance = kLeastImportance + times(size, size);
#ifndef __CUDACC__
#pragma omp simd
#endif
    for (int t = 0; t < kTrials; ++t) {
      const float exact = times(weight, reciprocals[t]);
      const float error = exact - nearest(exact, lows[t], highs[t]);
      errors[t] += times(times(error, error), importance);
    }
  }
  Grid best{scales[0], lows[0], highs[0]};
  float least = kInfinite;
  for (int t = 0; t < kTrials; ++t) {
    const float ratio = times(scales[t], unit);
    const float error = times(errors[t], times(ratio, ratio));
    if (error < least) {
      best = {scales[t], lows[t], highs[t]};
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

  // As integers, positive values have their own order, and as unsigned ones so have the magnitudes
  // of negative values. Infinities and NaN come last.
  std::int32_t positive = 0;
  std::uint32_t negative = search::kSign;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint32_t bits = search::bits_of(core::widen(weights[i]));
    positive = std::max(positive, static_cast<std::int32_t>(bits));
    negative = std::max(negative, bits);
  }
  const float low = search::to_float(negative);
  const float high = search::to_float(positive);
  const float zero_or_nan = search::times(low, 0) + search::times(high, 0);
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
    const float exact = search::times(core::widen(weights[i]), reciprocal);
    codes[i] = static_cast<std::uint8_t>(search::nearest(exact, grid.low, grid.high) - grid.low);
  }
  search::store_scale(grid.scale, out, index);
  if (out.zero_points != nullptr) out.zero_points[index] = static_cast<std::uint8_t>(-grid.low);
}

}  // namespace griffin::nn::quantized
