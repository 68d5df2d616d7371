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

/// 2^256 mod p if `mask` is all ones, or zero if it is zero.
GRIFFIN_HOST_DEVICE Uint256 fold_if(Word mask) { return {mask & kFold, mask & 1}; }

/// Makes up for a carry out of 2^256, which must have left `value` below 2^95.
GRIFFIN_HOST_DEVICE Field32 fold_last_carry(Uint256 value, Word carry) {
  CarryChain chain;
  value[0] = chain.add(value[0], carry != 0 ? kFold : 0);
  value[1] = chain.add(value[1], carry);
  value[2] = chain.add(value[2], 0);
  return {value};
}

/// wide + overflow·2^512, for an overflow of 0 or 1. 9 multiplications.
GRIFFIN_HOST_DEVICE Field32 reduce(const Words<2 * kWords>& wide, Word overflow = 0) {
  // low + high·2^32 is already a split sum; high·977 goes on top of it.
  SplitSum<kWords + 2> sum;
  Uint256 high;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    sum.even[i] = wide[i];
    sum.odd[i] = high[i] = wide[kWords + i];
  }
  sum.add_alternate(high, 0, kFold, 0, true);
  sum.add_alternate(high, 1, kFold, 0, true);
  sum.even[kWords] += overflow != 0 ? kFold : 0;
  sum.odd[kWords] += overflow;
  const Words<kWords + 2> folded = sum.merged();

  // The two top words are below 2^34. Fold them the same way.
  const Word top = folded[kWords];
  const Word tip = folded[kWords + 1];
  Uint256 excess{0, top, tip};
  CarryChain chain;
  chain.add_product(excess[0], excess[1], top, kFold);
  excess[2] = chain.add(excess[2], 0);
  CarryChain tip_chain;
  excess[1] = tip_chain.add(excess[1], tip * kFold);
  excess[2] = tip_chain.add(excess[2], 0);

  Uint256 result;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) result[i] = folded[i];
  const Word carry = add_to(result, excess);
  return fold_last_carry(result, carry);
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
  const Word second_carry = add_to(a.words, detail::fold_if(0 - carry));
  return detail::fold_last_carry(a.words, second_carry);
}

GRIFFIN_HOST_DEVICE Field32 operator-(Field32 a, const Field32& b) {
  const Word borrow = subtract_from(a.words, b.words);
  // A second borrow leaves the value within 2^33 of 2^256, so a third fold stops at two words.
  const Uint256 last = detail::fold_if(subtract_from(a.words, detail::fold_if(borrow)));
  BorrowChain chain;
  a.words[0] = chain.subtract(a.words[0], last[0]);
  a.words[1] = chain.subtract(a.words[1], last[1]);
  return a;
}

GRIFFIN_HOST_DEVICE Field32 operator-(const Field32& a) { return Field32{} - a; }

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

/// a·b + c·d, under one reduction.
GRIFFIN_HOST_DEVICE Field32 sum_of_products(const Field32& a, const Field32& b, const Field32& c,
                                            const Field32& d) {
  Words<2 * kWords> sum = wide_product(a.words, b.words);
  const Words<2 * kWords> second = wide_product(c.words, d.words);
  CarryChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < 2 * kWords; ++i) sum[i] = chain.add(sum[i], second[i]);
  const Word overflow = chain.carry();
  return detail::reduce(sum, overflow);
}

}  // namespace griffin::ec
