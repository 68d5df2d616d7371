/// Sums of affine terms, by mixed additions in XYZZ coordinates: madd-2008-s in Bernstein and
/// Lange's Explicit-Formulas Database.
#pragma once

#include "ec/math/group.h"

namespace griffin::ec {

/// The affine sum of a row's terms, in two halves around an inversion that many rows share.
///
/// All terms but the last are summed in XYZZ. The last is added in affine form, under the inversion
/// that the sum needs anyway: 11M + 2S, where adding and converting would take 14M + 3S.
///
/// Between the halves a row waits in the caller's `Slot`, which has
///     void put(int element, const Field& value) const;
///     Field get(int element) const;
struct XyzzSum {
  // The elements of a slot.
  static constexpr int kNumerator = 0;
  static constexpr int kH = 1;
  static constexpr int kR = 2;
  static constexpr int kScaledXSum = 3;
  static constexpr int kLastX = 4;
  static constexpr int kLastY = 5;
  static constexpr int kElements = 6;

  /// Sums `next_term(0)` to `next_term(count - 1)`, three or more, as far as it can without
  /// dividing. Returns the denominator, which is zero if any addition met an equal or opposite
  /// point. `prefix()` is multiplied into the numerator; it is a function so that it need not
  /// occupy registers until then.
  ///
  /// The first addition takes 4M + 2S and the others 8M + 2S. One loop serves them all and skips
  /// what each does not need, since a second copy would not fit a GPU's instruction cache.
  template <class Field, class NextTerm, class Prefix, class Slot>
  GRIFFIN_HOST_DEVICE static Field begin(int count, NextTerm next_term, Prefix prefix,
                                         const Slot& slot) {
    assert(count >= 3);
    // The sum so far is (x/zz, y/zzz), where zz³ = zzz².
    Field x{};
    Field y{};
    Field zz{};
    Field zzz{};
    GRIFFIN_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      Affine<Field> term = next_term(i);
      if (i == 0) {
        x = term.x;
        y = term.y;
        continue;
      }
      const bool is_last = i == count - 1;
      if (is_last) {
        slot.put(kLastX, term.x);
        slot.put(kLastY, term.y);
      }
      if (i > 1) term = {term.x * zz, term.y * zzz};
      const Field h = term.x - x;
      const Field r = term.y - y;

      Field zz_factor;
      Field zzz_factor;
      if (is_last) {
        slot.put(kH, h);
        slot.put(kR, r);
        slot.put(kScaledXSum, term.x + x);
        zz_factor = prefix();
        zzz_factor = h;
      } else {
        const Addition<Field> sum = mixed_addition(x, y, h, r);
        x = sum.x;
        y = sum.y;
        zz_factor = sum.hh;
        zzz_factor = sum.hhh;
      }
      if (i > 1) {
        zz = zz * zz_factor;
        zzz = zzz * zzz_factor;
      } else {
        zz = zz_factor;
        zzz = zzz_factor;
      }
    }
    slot.put(kNumerator, zz);
    return zzz;
  }

  /// The sum, given 1 / (prefix · denominator).
  template <class Field, class Slot>
  GRIFFIN_HOST_DEVICE static Affine<Field> finish(const Field& inverse, const Slot& slot) {
    const Field over_hz = inverse * slot.get(kNumerator);
    const Field over_zz = square(over_hz * slot.get(kH));
    return add_along(over_hz * slot.get(kR), {slot.get(kLastX), slot.get(kLastY)},
                     over_zz * slot.get(kScaledXSum));
  }
};

/// The sum of `next_term(0)` to `next_term(count - 1)`, two or more, by distinct additions in XYZZ
/// coordinates: 4M + 2S for the first, and 8M + 2S for each other.
template <class Field, class NextTerm>
GRIFFIN_HOST_DEVICE Xyzz<Field> sum_distinct(int count, NextTerm next_term) {
  assert(count >= 2);
  Xyzz<Field> sum{};
  GRIFFIN_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    Affine<Field> term = next_term(i);
    if (i == 0) {
      sum.x = term.x;
      sum.y = term.y;
      continue;
    }
    if (i > 1) term = {term.x * sum.zz, term.y * sum.zzz};
    const Addition<Field> next = mixed_addition(sum.x, sum.y, term.x - sum.x, term.y - sum.y);
    if (i > 1) {
      sum = {next.x, next.y, sum.zz * next.hh, sum.zzz * next.hhh};
    } else {
      sum = {next.x, next.y, next.hh, next.hhh};
    }
  }
  return sum;
}

}  // namespace griffin::ec
