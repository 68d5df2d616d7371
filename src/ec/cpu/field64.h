/// The field modulo p in four 64-bit limbs, with the interface and the ranges of Field32.
///
/// A carry that leaves the limb it was folded into is handled by a branch, which random operands
/// take once in 2^32 times. So this is variable-time.
#pragma once

#include <bit>

#include "core/settings.h"
#include "ec/cpu/limbs.h"
#include "ec/math/uint256.h"

namespace griffin::ec::cpu {

static_assert(std::endian::native == std::endian::little, "Two words must make a limb.");

/// `Chains` is PortableLimbs or NativeLimbs.
template <class Chains>
struct Field64 {
  static constexpr const char* kName = Chains::kName;

  Limbs limbs;

  GRIFFIN_HOST_DEVICE static Field64 from(const Uint256& value) {
    // Limb by limb: compilers move a whole array through vector registers and the stack.
    const auto limb = [&value](int i) { return Limb{value[2 * i + 1]} << 32 | value[2 * i]; };
    return {{limb(0), limb(1), limb(2), limb(3)}};
  }

  /// The residue in [0, p).
  friend GRIFFIN_HOST_DEVICE Uint256 canonical(const Field64& a) {
    if (a.has_top_of_p() && a.limbs[0] >= kLowOfP) [[unlikely]] {
      return std::bit_cast<Uint256>(Limbs{a.limbs[0] - kLowOfP});
    }
    return std::bit_cast<Uint256>(a.limbs);
  }

  friend GRIFFIN_HOST_DEVICE bool is_zero(const Field64& a) {
    if (a.limbs[0] == 0) return (a.limbs[1] | a.limbs[2] | a.limbs[3]) == 0;
    return a.limbs[0] == kLowOfP && a.has_top_of_p();
  }

  friend GRIFFIN_HOST_DEVICE Field64 select(bool condition, const Field64& if_true,
                                            const Field64& if_false) {
    return condition ? if_true : if_false;
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator+(Field64 a, const Field64& b) {
    Limbs& sum = a.limbs;
    const Limb fold = Chains::add(sum, b.limbs) & kFold;
    if (__builtin_add_overflow(sum[0], fold, sum.data())) [[unlikely]] {
      if (++sum[1] == 0 && ++sum[2] == 0 && ++sum[3] == 0) sum[0] += kFold;
    }
    return a;
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator-(Field64 a, const Field64& b) {
    const Limb borrow = Chains::subtract(a.limbs, b.limbs);
    return a.less_small(borrow & kFold);
  }

  friend GRIFFIN_HOST_DEVICE Field64 operator-(const Field64& a) { return Field64{} - a; }

  friend GRIFFIN_HOST_DEVICE Field64 negate_if(bool negate, Field64 a) {
    // No branch, since a digit's sign is unpredictable. Inverting the bits gives 2^256 - 1 - a.
    const Limb mask = 0 - static_cast<Limb>(negate);
    for (Limb& limb : a.limbs) limb ^= mask;
    return a.less_small(mask & (kFold - 1));
  }

  friend GRIFFIN_HOST_DEVICE Field64 half(const Field64& a) {
    const Limb odd = 0 - (a.limbs[0] & 1);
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
  static constexpr Limb kFold = 0x1000003d1;  ///< 2^256 mod p.
  static constexpr Limb kLowOfP = 0 - kFold;

  [[nodiscard]] GRIFFIN_HOST_DEVICE bool has_top_of_p() const {
    return (limbs[1] & limbs[2] & limbs[3]) == ~Limb{0};
  }

  /// For an amount of at most kFold.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Field64 less_small(Limb amount) const {
    Limbs rest = limbs;
    if (__builtin_sub_overflow(rest[0], amount, rest.data())) [[unlikely]] {
      if (rest[1]-- == 0 && rest[2]-- == 0 && rest[3]-- == 0) rest[0] -= kFold;
    }
    return {rest};
  }

  GRIFFIN_HOST_DEVICE static Field64 reduce(const WideLimbs& wide) {
    Limbs low = wide.low;
    const Limb top = Chains::add_row(low, wide.high, kFold);
    if (Chains::add_product(low[0], low[1], top, kFold)) [[unlikely]] {
      // A carry out of 2^256 leaves the value below 2^66.
      if (++low[2] == 0 && ++low[3] == 0) Chains::add_product(low[0], low[1], 1, kFold);
    }
    return {low};
  }
};

/// Calls `work` with the zero of the fastest field type that this processor runs.
template <class Work>
auto with_best_field(Work work) {
  const bool native = NativeLimbs::is_supported() && !core::settings().portable;
  return native ? work(Field64<NativeLimbs>{}) : work(Field64<PortableLimbs>{});
}

}  // namespace griffin::ec::cpu
