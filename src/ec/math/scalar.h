/// The arithmetic on scalars that splitting and recoding them takes.
///
/// The halves of a split scalar are known to be short, so they are computed as plain integers
/// modulo 2^160, and nothing is ever reduced modulo n.
#pragma once

#include <cstdint>

#include "ec/math/uint256.h"
#include "ec/math/wide_product.h"

namespace griffin::ec {

inline constexpr int kShortWords = 5;

/// A signed 160-bit number in two's complement. Its arithmetic wraps.
struct ShortScalar {
  Words<kShortWords> words;

  GRIFFIN_HOST_DEVICE static ShortScalar from(std::int32_t value) {
    const auto sign = static_cast<Word>(value >> 31);
    return {{static_cast<Word>(value), sign, sign, sign, sign}};
  }
};

GRIFFIN_HOST_DEVICE bool is_odd(const ShortScalar& a) { return (a.words[0] & 1) != 0; }

GRIFFIN_HOST_DEVICE bool is_zero(const ShortScalar& a) {
  return (a.words[0] | a.words[1] | a.words[2] | a.words[3] | a.words[4]) == 0;
}

GRIFFIN_HOST_DEVICE ShortScalar operator+(ShortScalar a, const ShortScalar& b) {
  CarryChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < kShortWords; ++i) a.words[i] = chain.add(a.words[i], b.words[i]);
  return a;
}

GRIFFIN_HOST_DEVICE ShortScalar operator-(ShortScalar a, const ShortScalar& b) {
  BorrowChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < kShortWords; ++i) a.words[i] = chain.subtract(a.words[i], b.words[i]);
  return a;
}

GRIFFIN_HOST_DEVICE ShortScalar operator*(const ShortScalar& a, const ShortScalar& b) {
  const Words<2 * kShortWords> wide = wide_product(a.words, b.words);
  return {{wide[0], wide[1], wide[2], wide[3], wide[4]}};
}

/// a/2, rounded down.
GRIFFIN_HOST_DEVICE ShortScalar half(ShortScalar a) {
  const Word sign = 0 - (a.words[kShortWords - 1] >> 31);
  GRIFFIN_UNROLL
  for (int i = 0; i < kShortWords; ++i) {
    a.words[i] = shift_pair_right(a.words[i], i + 1 < kShortWords ? a.words[i + 1] : sign, 1);
  }
  return a;
}

/// k·fraction/2^288, rounded down. `fraction` is read as unsigned.
GRIFFIN_HOST_DEVICE ShortScalar times_fraction(const Uint256& k, const ShortScalar& fraction) {
  const Words<kWords + kShortWords> wide = wide_product(k, fraction.words);
  return {{wide[9], wide[10], wide[11], wide[12], 0}};
}

/// a or a + 1, whichever has that parity.
GRIFFIN_HOST_DEVICE ShortScalar round_to_parity(const ShortScalar& a, bool odd) {
  return a + ShortScalar::from(static_cast<std::int32_t>(is_odd(a) != odd));
}

}  // namespace griffin::ec
