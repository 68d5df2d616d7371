/// Turning rows into vectors of adjacent columns, in registers. Highway includes this again
/// for each instruction set.
#if defined(GRIFFIN_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIFFIN_TRANSPOSE_INL_H
#undef GRIFFIN_TRANSPOSE_INL_H
#else
#define GRIFFIN_TRANSPOSE_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "core/float16.h"
#include "nn/common/cpu/pair_product.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kTileRows>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

using Square = Vector[kLanes];

/// Sets vector i to `low`, and i + kLanes / 2 to `high`, of the pair 2i and 2i + 1.
template <class Low, class High>
HWY_INLINE void mix_pairs(Square& square, const Low& low, const High& high) {
  Square mixed;
#pragma GCC unroll 8
  for (int i = 0; i < kLanes / 2; ++i) {
    mixed[i] = low(square[2 * i], square[2 * i + 1]);
    mixed[i + kLanes / 2] = high(square[2 * i], square[2 * i + 1]);
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) square[i] = mixed[i];
}

HWY_INLINE void transpose_square([[maybe_unused]] Square& square) {
#if HWY_TARGET == HWY_AVX2
  // Its shuffles are cheap only within each half, so the halves change places once, at the end.
  const auto even = [](Vector a, Vector b)
                        HWY_ATTR { return Vector{_mm256_shuffle_ps(a.raw, b.raw, 0x88)}; };
  const auto odd = [](Vector a, Vector b)
                       HWY_ATTR { return Vector{_mm256_shuffle_ps(a.raw, b.raw, 0xDD)}; };
  mix_pairs(square, even, odd);
  mix_pairs(square, even, odd);
  mix_pairs(
      square, [](Vector a, Vector b) HWY_ATTR { return hn::ConcatLowerLower(kTag, b, a); },
      [](Vector a, Vector b) HWY_ATTR { return hn::ConcatUpperUpper(kTag, b, a); });
#elif HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int width = 1; width < kLanes; width *= 2) {
    mix_pairs(
        square, [](Vector a, Vector b) HWY_ATTR { return hn::ConcatEven(kTag, b, a); },
        [](Vector a, Vector b) HWY_ATTR { return hn::ConcatOdd(kTag, b, a); });
  }
#endif
}

/// A pair of bfloat16 in each lane.
HWY_INLINE Vector load_pairs(const core::BFloat16* pairs) {
  return hn::LoadU(kTag, reinterpret_cast<const float*>(pairs));
}

/// The first or second of each pair.
HWY_INLINE Vector widen_half(Vector pairs, int half) {
  const hn::RebindToUnsigned<Tag> wide;
  const auto bits = hn::BitCast(wide, pairs);
  return hn::BitCast(
      kTag, half == 0 ? hn::ShiftLeft<16>(bits) : hn::And(bits, hn::Set(wide, 0xffff'0000)));
}

/// Transposes 16 lines of 16 pairs into an aligned tile.
HWY_INLINE void transpose_pairs(const core::BFloat16* lines, std::int64_t stride,
                                core::BFloat16* tile) {
  for (std::int64_t top = 0; top < kTileRows; top += kLanes) {
    for (std::int64_t left = 0; left < kTileRows; left += kLanes) {
      Square square;
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i)
        square[i] = load_pairs(lines + (top + i) * stride + 2 * left);
      transpose_square(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        hn::Store(square[i], kTag, reinterpret_cast<float*>(tile + (left + i) * kTileK) + top);
      }
    }
  }
}

/// The steps of K in a vector's worth of bytes.
template <class Element>
inline constexpr std::int64_t kSquareSteps = kLanes * sizeof(float) / sizeof(Element);

/// Calls `visit(step, vector)` for kSquareSteps steps. A lane holds one float32, or two bfloat16.
template <class Element, class Visit>
HWY_INLINE void visit_square(const Element* rows, std::int64_t stride, const Visit& visit) {
  Square square;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    const auto* lanes = reinterpret_cast<const float*>(rows + i * stride);
    __builtin_prefetch(lanes + 4 * kTileRows);
    square[i] = hn::LoadU(kTag, lanes);
  }
  transpose_square(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    if constexpr (std::is_same_v<Element, float>) {
      visit(i, square[i]);
    } else {
      visit(2 * i, widen_half(square[i], 0));
      visit(2 * i + 1, widen_half(square[i], 1));
    }
  }
}

/// Calls `visit(step, vector)` for each step of `k` in order, with the weights that kLanes rows
/// have there. They are float32 or bfloat16.
template <class Element, class Visit>
HWY_INLINE void for_each_step(const Element* rows, std::int64_t stride, std::int64_t k,
                              const Visit& visit) {
  std::int64_t first = 0;
  for (; first + kSquareSteps<Element> <= k; first += kSquareSteps<Element>) {
    visit_square(rows + first, stride,
                 [&](int step, Vector weights) HWY_ATTR { visit(first + step, weights); });
  }
  for (; first < k; ++first) {
    HWY_ALIGN float lanes[kLanes];
    for (int i = 0; i < kLanes; ++i) lanes[i] = core::widen(rows[i * stride + first]);
    visit(first, hn::Load(kTag, lanes));
  }
}

}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
