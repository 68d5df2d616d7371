/// Folding what a 256-bit result overflowed by back into it, since 2^256 = 2^32 + 977 (mod p).
///
/// In all but about one case in 2^22 a fold changes only the lowest words. Variable time guards the
/// rest with a branch. Constant time always runs the carry through all eight words, and then folds
/// once more, which cannot carry far: a number that has just wrapped is small.
#pragma once

#include "ec/math/uint256.h"

namespace griffin::ec::detail {

inline constexpr Word kFold = 977;

/// a += b, in the lowest N words alone, which must not overflow.
template <int N>
GRIFFIN_HOST_DEVICE void add_to_low_words(Uint256& a, const Uint256& b) {
  CarryChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < N; ++i) a[i] = chain.add(a[i], b[i]);
  assert(chain.carry() == 0);
}

template <Timing>
struct Folds;

template <>
struct Folds<Timing::constant> {
  /// value + carry·2^256, for a carry of 0 or 1.
  GRIFFIN_HOST_DEVICE static Uint256 carry(Uint256 value, Word carry) {
    const Word again = add_to(value, fold_of(carry));
    add_to_low_words<2>(value, fold_of(again));
    return value;
  }

  /// value - (2^32 + fold) if `borrow` is all ones, and `value` if it is zero.
  GRIFFIN_HOST_DEVICE static Uint256 borrow(Uint256 value, Word borrow, Word fold = kFold) {
    const Word again = subtract_from(value, {borrow & fold, borrow & 1});
    BorrowChain chain;
    value[0] = chain.subtract(value[0], again & kFold);
    value[1] = chain.subtract(value[1], again & 1);
    assert(chain.borrow_mask() == 0);
    return value;
  }

  /// value + (top + wrapped·2^32)·2^256. If `wrapped`, top is below 1000.
  GRIFFIN_HOST_DEVICE static Uint256 top(Uint256 value, Word top, bool wrapped) {
    assert(!wrapped || top < 1000);
    CarryChain times_977;
    times_977.add_product(value[0], value[1], top, kFold);
    const Word third = times_977.add(Word{wrapped}, 0);
    const Word second = top + select(wrapped, kFold, 0);
    CarryChain shifted;
    GRIFFIN_UNROLL
    for (int i = 1; i < kWords; ++i) {
      value[i] = shifted.add(value[i], i == 1 ? second : i == 2 ? third : 0);
    }
    add_to_low_words<3>(value, fold_of(shifted.carry()));
    return value;
  }

 private:
  GRIFFIN_HOST_DEVICE static Uint256 fold_of(Word carry) {
    assert(carry <= 1);
    return {select(carry != 0, kFold, 0), carry};
  }
};

/// The same three.
template <>
struct Folds<Timing::variable> {
  GRIFFIN_HOST_DEVICE static Uint256 carry(Uint256 value, Word carry) {
    CarryChain chain;
    value[0] = chain.add(value[0], carry != 0 ? kFold : 0);
    value[1] = chain.add(value[1], carry);
    if (GRIFFIN_RARELY(chain.carry() != 0)) finish_carry(value, {0, 0, 1});
    return value;
  }

  GRIFFIN_HOST_DEVICE static Uint256 borrow(Uint256 value, Word borrow, Word fold = kFold) {
    BorrowChain chain;
    value[0] = chain.subtract(value[0], borrow != 0 ? fold : 0);
    value[1] = chain.subtract(value[1], borrow != 0 ? 1 : 0);
    if (GRIFFIN_RARELY(chain.borrow_mask() != 0)) finish_borrow(value, {0, 0, 1});
    return value;
  }

  GRIFFIN_HOST_DEVICE static Uint256 top(Uint256 value, Word top, bool wrapped) {
    CarryChain times_977;
    times_977.add_product(value[0], value[1], top, kFold);
    const Word first_carry = times_977.carry();
    CarryChain shifted;
    value[1] = shifted.add(value[1], top);
    value[2] = shifted.add(value[2], first_carry);
    const Word carry = shifted.carry();
    if (GRIFFIN_RARELY(carry != 0 || wrapped)) {
      finish_carry(value, {0, wrapped ? kFold : 0, wrapped ? 1U : 0, carry});
    }
    return value;
  }

 private:
  GRIFFIN_HOST_DEVICE static void finish_carry(Uint256& value, Uint256 pending) {
    GRIFFIN_NO_UNROLL
    while (add_to(value, pending) != 0) pending = {kFold, 1};
  }

  GRIFFIN_HOST_DEVICE static void finish_borrow(Uint256& value, Uint256 pending) {
    GRIFFIN_NO_UNROLL
    while (subtract_from(value, pending) != 0) pending = {kFold, 1};
  }
};

}  // namespace griffin::ec::detail
