/// The field modulo p in eight 32-bit words: the GPU's, and the model for any other field type.
///
/// An element is any number below 2^256, so the few residues below 2^256 - p have two spellings.
/// Every function takes any such number and returns one; only `canonical` settles on the least.
/// Operands may alias.
#pragma once

#include "ec/math/uint256.h"
#include "ec/math/wide_product.h"

namespace griffin::ec {

struct Field32 {
  Uint256 words;

  GRIFFIN_HOST_DEVICE static Field32 from(const Uint256& value) { return {value}; }
};

namespace detail {

/// 2^256 = 2^32 + kFold (mod p).
inline constexpr Word kFold = 977;

// Folding changes only the lowest words, in all but about one case in 2^22. A branch guards the
// rest of each fold, so that the usual case does not pay for it. The two below are that rest.

GRIFFIN_HOST_DEVICE void finish_carry(Uint256& value, Uint256 pending) {
  GRIFFIN_NO_UNROLL
  while (add_to(value, pending) != 0) pending = {kFold, 1};
}

GRIFFIN_HOST_DEVICE void finish_borrow(Uint256& value, Uint256 pending) {
  GRIFFIN_NO_UNROLL
  while (subtract_from(value, pending) != 0) pending = {kFold, 1};
}

/// value + carry·2^256, for a carry of 0 or 1.
GRIFFIN_HOST_DEVICE Field32 fold_carry(Uint256 value, Word carry) {
  CarryChain chain;
  value[0] = chain.add(value[0], carry != 0 ? kFold : 0);
  value[1] = chain.add(value[1], carry);
  if (GRIFFIN_RARELY(chain.carry() != 0)) finish_carry(value, {0, 0, 1});
  return {value};
}

/// value - (2^32 + fold) unless `borrow` is zero.
GRIFFIN_HOST_DEVICE Field32 fold_borrow(Uint256 value, Word borrow, Word fold = kFold) {
  BorrowChain chain;
  value[0] = chain.subtract(value[0], borrow != 0 ? fold : 0);
  value[1] = chain.subtract(value[1], borrow != 0 ? 1 : 0);
  if (GRIFFIN_RARELY(chain.borrow_mask() != 0)) finish_borrow(value, {0, 0, 1});
  return {value};
}

/// 9 multiplications.
GRIFFIN_HOST_DEVICE Field32 reduce(const Words<2 * kWords>& wide) {
  // low + high·2^32 is already a split sum; high·977 goes on top of it.
  SplitSum<kWords + 1> sum;
  Uint256 high;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    sum.even[i] = wide[i];
    sum.odd[i] = high[i] = wide[kWords + i];
  }
  sum.even[kWords] = sum.add_alternate(high, 0, kFold, 0);
  sum.add_alternate(high, 1, kFold, 0);
  const Words<kWords + 1> folded = sum.merged();

  // What is left above 2^256 is the top word of `high` plus less than 1000. Fold it the same way.
  const Word top = folded[kWords];
  const bool top_wrapped = top < high[kWords - 1];
  Uint256 result;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) result[i] = folded[i];
  CarryChain times_977;
  times_977.add_product(result[0], result[1], top, kFold);
  const Word first_carry = times_977.carry();
  CarryChain shifted;
  result[1] = shifted.add(result[1], top);
  result[2] = shifted.add(result[2], first_carry);
  const Word carry = shifted.carry();
  if (GRIFFIN_RARELY(carry != 0 || top_wrapped)) {
    finish_carry(result, {0, top_wrapped ? kFold : 0, top_wrapped ? 1U : 0, carry});
  }
  return {result};
}

}  // namespace detail

/// The residue in [0, p).
GRIFFIN_HOST_DEVICE Uint256 canonical(const Field32& a) {
  Uint256 less_p = a.words;
  return select(subtract_from(less_p, field_prime()) != 0, a.words, less_p);
}

GRIFFIN_HOST_DEVICE bool is_zero(const Field32& a) {
  return is_zero(a.words) || is_equal(a.words, field_prime());
}

GRIFFIN_HOST_DEVICE Field32 select(bool condition, const Field32& if_true,
                                   const Field32& if_false) {
  return {select(condition, if_true.words, if_false.words)};
}

GRIFFIN_HOST_DEVICE Field32 operator+(Field32 a, const Field32& b) {
  const Word carry = add_to(a.words, b.words);
  return detail::fold_carry(a.words, carry);
}

GRIFFIN_HOST_DEVICE Field32 operator-(Field32 a, const Field32& b) {
  const Word borrow = subtract_from(a.words, b.words);
  return detail::fold_borrow(a.words, borrow);
}

GRIFFIN_HOST_DEVICE Field32 operator-(const Field32& a) { return Field32{} - a; }

GRIFFIN_HOST_DEVICE Field32 negate_if(bool negate, Field32 a) {
  // Inverting the bits gives 2^256 - 1 - a, which is -a + 2^32 + 976.
  const Word mask = negate ? ~Word{0} : 0;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) a.words[i] ^= mask;
  return detail::fold_borrow(a.words, mask, detail::kFold - 1);
}

GRIFFIN_HOST_DEVICE Field32 half(Field32 a) {
  const Word carry = add_to(a.words, select(is_odd(a.words), field_prime(), {}));
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    a.words[i] = shift_pair_right(a.words[i], i + 1 < kWords ? a.words[i + 1] : carry, 1);
  }
  return a;
}

GRIFFIN_HOST_DEVICE Field32 operator*(const Field32& a, const Field32& b) {
  return detail::reduce(wide_product(a.words, b.words));
}

GRIFFIN_HOST_DEVICE Field32 square(const Field32& a) {
  return detail::reduce(wide_square(a.words));
}

/// a·b - c·d, under one reduction.
GRIFFIN_HOST_DEVICE Field32 difference_of_products(const Field32& a, const Field32& b,
                                                   const Field32& c, const Field32& d) {
  Words<2 * kWords> wide = wide_product(a.words, b.words);
  const Words<2 * kWords> second = wide_product(c.words, d.words);
  BorrowChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < 2 * kWords; ++i) wide[i] = chain.subtract(wide[i], second[i]);
  const Word borrow = chain.borrow_mask();

  // The upper half only matters modulo p, so the borrow folds into it.
  Uint256 high;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) high[i] = wide[kWords + i];
  high = detail::fold_borrow(high, borrow).words;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) wide[kWords + i] = high[i];
  return detail::reduce(wide);
}

}  // namespace griffin::ec
