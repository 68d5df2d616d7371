/// The field modulo p in five 52-bit limbs, for the eight lanes of a register.
///
/// IFMA adds half of a 52 x 52-bit product to a 64-bit word, so columns are summed with no carries.
/// It reads only the low 52 bits of a factor, so a carry need not be cleared where it came from.
#pragma once

#include "ec/cpu/lanes/vector.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES::limbs {

inline constexpr int kCount = 5;
inline constexpr std::uint64_t kMask = (std::uint64_t{1} << 52) - 1;
inline constexpr std::uint64_t kTopMask = kMask >> 4;
inline constexpr std::uint64_t kFold = 0x1000003d1;  ///< 2^256 mod p.

using Limbs = std::array<Register, kCount>;
using Columns = std::array<Register, 2 * kCount>;
using Words = std::array<Register, 4>;

GRIFFIN_HOST_DEVICE void add_product(Register& low, Register& high, Register a, Register b) {
  low = add_low_product(low, a, b);
  high = add_high_product(high, a, b);
}

GRIFFIN_HOST_DEVICE void add_product(Columns& sum, const Limbs& a, const Limbs& b) {
  GRIFFIN_EACH_LIMB
  for (int i = kCount - 1; i >= 0; --i) {
    GRIFFIN_EACH_LIMB
    for (int j = kCount - 1; j >= 0; --j) add_product(sum[i + j], sum[i + j + 1], a[i], b[j]);
  }
}

/// The ten cross terms, doubled, plus the five squares.
GRIFFIN_HOST_DEVICE Columns square(const Limbs& a) {
  Columns sum{};
  GRIFFIN_EACH_LIMB
  for (int i = kCount - 1; i >= 0; --i) {
    GRIFFIN_EACH_LIMB
    for (int j = i - 1; j >= 0; --j) add_product(sum[i + j], sum[i + j + 1], a[i], a[j]);
  }
  GRIFFIN_EACH_LIMB
  for (Register& column : sum) column += column;
  GRIFFIN_EACH_LIMB
  for (int i = kCount - 1; i >= 0; --i) add_product(sum[2 * i], sum[2 * i + 1], a[i], a[i]);
  return sum;
}

/// Brings the high columns down by 2^260 mod p. The highest must be below 2^52.
GRIFFIN_HOST_DEVICE Limbs folded(Columns sum) {
  const Register fold = splat(kFold << 4);
  add_product(sum[4], sum[5], sum[9], fold);
  GRIFFIN_EACH_LIMB
  for (int i = 5; i < 9; ++i) {
    if (i > 5) sum[i] += sum[i - 1] >> 52;
    add_product(sum[i - 5], sum[i - 4], sum[i], fold);
  }
  return {sum[0], sum[1], sum[2], sum[3], add_low_product(sum[4], sum[8] >> 52, fold)};
}

/// Adds 2^11·p, in limbs that are each about 2^59.
GRIFFIN_HOST_DEVICE Limbs made_positive(const Limbs& a) {
  constexpr std::uint64_t kLent = std::uint64_t{1} << 59;
  constexpr std::uint64_t kLess = kLent - (kLent >> 52);
  return {a[0] + (kLent - (kFold << 11)), a[1] + kLess, a[2] + kLess, a[3] + kLess, a[4] + kLess};
}

GRIFFIN_HOST_DEVICE Limbs rippled(Limbs a) {
  GRIFFIN_EACH_LIMB
  for (int i = 1; i < kCount; ++i) a[i] += a[i - 1] >> 52;
  return a;
}

/// From limbs that are not negative. The low 52 bits of the result's spell less than 2^256 + 2^216.
GRIFFIN_HOST_DEVICE Limbs carried(const Limbs& a) {
  return rippled(
      {add_low_product(a[0], a[4] >> 48, splat(kFold)), a[1], a[2], a[3], a[4] & kTopMask});
}

GRIFFIN_HOST_DEVICE Limbs masked(const Limbs& a) {
  return {a[0] & kMask, a[1] & kMask, a[2] & kMask, a[3] & kMask, a[4]};
}

GRIFFIN_HOST_DEVICE Limbs from_words(const Words& w) {
  return masked({w[0], shift_pair<52>(w[0], w[1]), shift_pair<40>(w[1], w[2]),
                 shift_pair<28>(w[2], w[3]), w[3] >> 16});
}

/// The residue in [0, p) of carried limbs. From p up, adding kFold wraps, and takes p away.
GRIFFIN_HOST_DEVICE Words canonical(Limbs a) {
  a = masked(a);
  const Register wraps = rippled({a[0] + kFold, a[1], a[2], a[3], a[4]})[4] >> 48;
  a = masked(rippled({add_low_product(a[0], wraps, splat(kFold)), a[1], a[2], a[3], a[4]}));
  return {a[0] | a[1] << 52, a[1] >> 12 | a[2] << 40, a[2] >> 24 | a[3] << 28,
          a[3] >> 36 | a[4] << 16};
}

/// Whether carried limbs spell 0 or p.
GRIFFIN_HOST_DEVICE Register is_zero(const Limbs& a) {
  const Register from_p = (a[0] ^ (0 - kFold)) | ~(a[1] & a[2] & a[3]) | (a[4] ^ kTopMask);
  const Register from_zero = a[0] | a[1] | a[2] | a[3] | a[4];
  return less_mask(from_p & kMask, splat(1)) | less_mask(from_zero & kMask, splat(1));
}

/// Adds p to an odd number first. Limbs may be negative.
GRIFFIN_HOST_DEVICE Limbs half(Limbs a) {
  const Register odd = Register{} - (a[0] & 1);
  a[0] -= odd & kFold;
  a[4] += odd & (kTopMask + 1);
  GRIFFIN_EACH_LIMB
  for (int i = 0; i < kCount; ++i) {
    a[i] = signed_half(a[i]) + (i + 1 < kCount ? (a[i + 1] & 1) << 51 : Register{});
  }
  return a;
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES::limbs
