/// The affine sum of a row's terms, in two halves around an inversion that many rows share.
///
/// All terms but the last are summed projectively. The last is added in affine form, under the
/// inversion that the sum needs anyway: 11M + 2S, where adding and converting would take 14M + 3S.
///
/// Between the halves a row waits in the caller's `Slot`, which has
///     void put(int element, const Field& value) const;
///     Field get(int element) const;
#pragma once

#include "ec/math/group.h"

namespace griffin::ec {

struct TermSum {
  // The elements of a slot.
  static constexpr int kNumerator = 0;
  static constexpr int kRun = 1;
  static constexpr int kRise = 2;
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
      const Field run = term.x - x;
      const Field rise = term.y - y;

      Field zz_factor;
      Field zzz_factor;
      if (is_last) {
        slot.put(kRun, run);
        slot.put(kRise, rise);
        slot.put(kScaledXSum, term.x + x);
        zz_factor = prefix();
        zzz_factor = run;
      } else {
        const Chord<Field> sum = follow_chord(x, y, run, rise);
        x = sum.x;
        y = sum.y;
        zz_factor = sum.run_squared;
        zzz_factor = sum.run_cubed;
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
    const Field over_run_z = inverse * slot.get(kNumerator);
    const Field over_zz = square(over_run_z * slot.get(kRun));
    return add_along(over_run_z * slot.get(kRise), {slot.get(kLastX), slot.get(kLastY)},
                     over_zz * slot.get(kScaledXSum));
  }
};

}  // namespace griffin::ec
