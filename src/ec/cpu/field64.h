/// The field modulo p in four 64-bit limbs, with the interface and the ranges of Field32.
#pragma once

#include <bit>

#include "core/settings.h"
#include "ec/cpu/fold64.h"
#include "ec/math/uint256.h"

namespace griffin::ec::cpu {

static_assert(std::endian::native == std::endian::little, "Two words must make a limb.");

/// `Chains` is PortableLimbs or NativeLimbs.
template <class Chains, Timing timing>
struct Field64 {
  static constexpr Timing kTiming = timing;

  Limbs limbs;

  GRIFFIN_HOST_DEVICE static Field64 from(const Uint256& value) {
    // Limb by limb: compilers move a whole array through vector registers and the stack.
    const auto limb = [&value](int i) { return Limb{value[2 * i + 1]} << 32 | value[2 * i]; };
    return {{limb(0), limb(1), limb(2), limb(3)}};
  }

  /// The residue in [0, p).
  friend GRIFFIN_HOST_DEVICE Uint256 canonical(const Field64& a) {
    return std::bit_cast<Uint256>(Folds::canonical(a.limbs));
  }

  friend GRIFFIN_HOST_DEVICE bool is_zero(const Field64& a) { return Folds::is_zero(a.limbs); }

  friend GRIFFIN_HOST_DEVICE Field64 select(bool condition, const Field64& if_true,
                                            Field64 if_false) {
    const Limb mask = mask_of<Limb>(condition);
    for (int i = 0; i < 4; ++i) if_false.limbs[i] ^= mask & (if_true.limbs[i] ^ if_false.limbs[i]);
    return if_false;
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator+(Field64 a, const Field64& b) {
    const Limb carry = Chains::add(a.limbs, b.limbs);
    return {Folds::plus_small(a.limbs, carry & kFold)};
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator-(Field64 a, const Field64& b) {
    const Limb borrow = Chains::subtract(a.limbs, b.limbs);
    return {Folds::less_small(a.limbs, borrow & kFold)};
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator-(const Field64& a) { return Field64{} - a; }

  friend GRIFFIN_HOST_DEVICE Field64 negate_if(bool negate, Field64 a) {
    // Inverting the bits gives 2^256 - 1 - a.
    const Limb mask = mask_of<Limb>(negate);
    for (Limb& limb : a.limbs) limb ^= mask;
    return {Folds::less_small(a.limbs, mask & (kFold - 1))};
  }

  friend GRIFFIN_HOST_DEVICE Field64 half(const Field64& a) {
    const Limb odd = mask_of<Limb>((a.limbs[0] & 1) != 0);
    Limbs even = a.limbs;
    const Limb carry = Chains::add(even, {odd & kLowOfP, odd, odd, odd});
    return {{even[0] >> 1 | even[1] << 63, even[1] >> 1 | even[2] << 63,
             even[2] >> 1 | even[3] << 63, even[3] >> 1 | carry << 63}};
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator*(const Field64& a, const Field64& b) {
    return reduce(Chains::product(a.limbs, b.limbs));
  }

  friend GRIFFIN_HOST_DEVICE Field64 square(const Field64& a) {
    return reduce(Chains::square(a.limbs));
  }

  /// a·b - c·d. Two wide products don't fit the registers, so each has its own reduction.
  friend GRIFFIN_HOST_DEVICE Field64 difference_of_products(const Field64& a, const Field64& b,
                                                            const Field64& c, const Field64& d) {
    return a * b - c * d;
  }

 private:
  using Folds = LimbFolds<Chains, timing>;

  GRIFFIN_HOST_DEVICE static Field64 reduce(const WideLimbs& wide) {
    Limbs low = wide.low;
    const Limb top = Chains::add_row(low, wide.high, kFold);
    assert(top <= kFold);
    return {Folds::plus_top(low, top)};
  }
};

/// Calls `work` with the fastest `Chains` that this processor runs.
template <class Work>
auto with_best_chains(Work work) {
  const bool native = NativeLimbs::is_supported() && !core::settings().portable;
  return native ? work(NativeLimbs{}) : work(PortableLimbs{});
}

}  // namespace griffin::ec::cpu
