/// Plain 256-bit integers, and the curve's constants.
#pragma once

#include <array>
#include <cstdint>

#include "ec/math/carry_chain.h"
#include "ec/math/select.h"

namespace griffin::ec {

inline constexpr int kWords = 8;

/// A number of N words, least significant first.
template <int N>
using Words = std::array<Word, N>;

using Uint256 = Words<kWords>;

// Constants are functions so that GPU code gets them as immediates.

/// p = 2^256 - 2^32 - 977.
GRIFFIN_HOST_DEVICE constexpr Uint256 field_prime() {
  return {0xfffffc2f, 0xfffffffe, 0xffffffff, 0xffffffff,
          0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff};
}

/// n, the number of points.
GRIFFIN_HOST_DEVICE constexpr Uint256 group_order() {
  return {0xd0364141, 0xbfd25e8c, 0xaf48a03b, 0xbaaedce6,
          0xfffffffe, 0xffffffff, 0xffffffff, 0xffffffff};
}

GRIFFIN_HOST_DEVICE constexpr Uint256 generator_x() {
  return {0x16f81798, 0x59f2815b, 0x2dce28d9, 0x029bfcdb,
          0xce870b07, 0x55a06295, 0xf9dcbbac, 0x79be667e};
}

GRIFFIN_HOST_DEVICE constexpr Uint256 generator_y() {
  return {0xfb10d4b8, 0x9c47d08f, 0xa6855419, 0xfd17b448,
          0x0e1108a8, 0x5da4fbfc, 0x26a3c465, 0x483ada77};
}

/// a += b, modulo 2^256. Returns the carry, 0 or 1.
GRIFFIN_HOST_DEVICE Word add_to(Uint256& a, const Uint256& b) {
  CarryChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) a[i] = chain.add(a[i], b[i]);
  return chain.carry();
}

/// a -= b, modulo 2^256. Returns all ones if it borrowed, or else zero.
GRIFFIN_HOST_DEVICE Word subtract_from(Uint256& a, const Uint256& b) {
  BorrowChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) a[i] = chain.subtract(a[i], b[i]);
  return chain.borrow_mask();
}

GRIFFIN_HOST_DEVICE bool is_less(Uint256 a, const Uint256& b) { return subtract_from(a, b) != 0; }

GRIFFIN_HOST_DEVICE bool is_equal(const Uint256& a, const Uint256& b) {
  Word differences = 0;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) differences |= a[i] ^ b[i];
  return differences == 0;
}

GRIFFIN_HOST_DEVICE bool is_zero(const Uint256& a) { return is_equal(a, {}); }

GRIFFIN_HOST_DEVICE bool is_odd(const Uint256& a) { return (a[0] & 1) != 0; }

/// Word by word, since a GPU can't choose between two arrays in registers.
GRIFFIN_HOST_DEVICE Uint256 select(bool condition, const Uint256& if_true,
                                   const Uint256& if_false) {
  Uint256 chosen;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) chosen[i] = select(condition, if_true[i], if_false[i]);
  return chosen;
}

}  // namespace griffin::ec
