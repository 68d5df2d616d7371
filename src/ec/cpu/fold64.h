/// Folding what a result in four limbs overflowed by back into it, as math/fold32.h does in words.
///
/// Random operands carry out of the limb that a fold lands in once in 2^32 times. Variable time
/// handles that by a branch, and constant time always runs the carry through.
#pragma once

#include "ec/cpu/limbs.h"
#include "ec/math/uint256.h"

namespace griffin::ec::cpu {

inline constexpr Limb kFold = 0x1000003d1;  ///< 2^256 mod p.
inline constexpr Limb kLowOfP = 0 - kFold;

template <class Chains, Timing>
struct LimbFolds;

template <class Chains>
struct LimbFolds<Chains, Timing::constant> {
  /// For an amount of at most kFold. A sum that wraps is below that, so folding it cannot carry.
  GRIFFIN_HOST_DEVICE static Limbs plus_small(Limbs a, Limb amount) {
    assert(amount <= kFold);
    const Limb again = Chains::add(a, {amount, 0, 0, 0});
    a[0] += again & kFold;
    return a;
  }

  GRIFFIN_HOST_DEVICE static Limbs less_small(Limbs a, Limb amount) {
    assert(amount <= kFold);
    const Limb again = Chains::subtract(a, {amount, 0, 0, 0});
    a[0] -= again & kFold;
    return a;
  }

  /// a + top·2^256, for a top of at most kFold. A sum that wraps is below 2^66.
  GRIFFIN_HOST_DEVICE static Limbs plus_top(Limbs a, Limb top) {
    using Pair = unsigned __int128;
    const Pair fold = Pair{top} * kFold;
    const Limb again =
        Chains::add(a, {static_cast<Limb>(fold), static_cast<Limb>(fold >> 64), 0, 0});
    Chains::add_limb(a[0], a[1], again & kFold);
    return a;
  }

  /// From p up, adding kFold wraps, and takes p away.
  GRIFFIN_HOST_DEVICE static Limbs canonical(const Limbs& a) {
    Limbs less_p = a;
    const Limb wrapped = Chains::add(less_p, {kFold, 0, 0, 0});
    return {a[0] + (wrapped & kFold), a[1] & ~wrapped, a[2] & ~wrapped, a[3] & ~wrapped};
  }

  GRIFFIN_HOST_DEVICE static bool is_zero(const Limbs& a) {
    const Limbs least = canonical(a);
    return (least[0] | least[1] | least[2] | least[3]) == 0;
  }
};

/// The same five.
template <class Chains>
struct LimbFolds<Chains, Timing::variable> {
  GRIFFIN_HOST_DEVICE static Limbs plus_small(Limbs a, Limb amount) {
    assert(amount <= kFold);
    if (__builtin_add_overflow(a[0], amount, a.data())) [[unlikely]] {
      if (++a[1] == 0 && ++a[2] == 0 && ++a[3] == 0) a[0] += kFold;
    }
    return a;
  }

  GRIFFIN_HOST_DEVICE static Limbs less_small(Limbs a, Limb amount) {
    assert(amount <= kFold);
    if (__builtin_sub_overflow(a[0], amount, a.data())) [[unlikely]] {
      if (a[1]-- == 0 && a[2]-- == 0 && a[3]-- == 0) a[0] -= kFold;
    }
    return a;
  }

  GRIFFIN_HOST_DEVICE static Limbs plus_top(Limbs a, Limb top) {
    if (Chains::add_product(a[0], a[1], top, kFold)) [[unlikely]] {
      if (++a[2] == 0 && ++a[3] == 0) Chains::add_product(a[0], a[1], 1, kFold);
    }
    return a;
  }

  GRIFFIN_HOST_DEVICE static Limbs canonical(const Limbs& a) {
    if (has_top_of_p(a) && a[0] >= kLowOfP) [[unlikely]] {
      return {a[0] - kLowOfP};
    }
    return a;
  }

  GRIFFIN_HOST_DEVICE static bool is_zero(const Limbs& a) {
    if (a[0] == 0) return (a[1] | a[2] | a[3]) == 0;
    return a[0] == kLowOfP && has_top_of_p(a);
  }

 private:
  GRIFFIN_HOST_DEVICE static bool has_top_of_p(const Limbs& a) {
    return (a[1] & a[2] & a[3]) == ~Limb{0};
  }
};

}  // namespace griffin::ec::cpu
