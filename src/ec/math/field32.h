/// The field modulo p in eight 32-bit words: the GPU's, and the model for any other field type.
///
/// An element is any number below 2^256, so the few residues below 2^256 - p have two spellings.
/// Every function takes any such number and returns one; only `canonical` settles on the least.
/// Operands may alias.
#pragma once

#include "ec/math/fold32.h"
#include "ec/math/uint256.h"
#include "ec/math/wide_product.h"

namespace griffin::ec {

template <Timing timing>
struct Field32 {
  static constexpr Timing kTiming = timing;

  Uint256 words;

  GRIFFIN_HOST_DEVICE static Field32 from(const Uint256& value) { return {value}; }

  /// The residue in [0, p).
  friend GRIFFIN_HOST_DEVICE Uint256 canonical(const Field32& a) {
    Uint256 less_p = a.words;
    return select(subtract_from(less_p, field_prime()) != 0, a.words, less_p);
  }

  friend GRIFFIN_HOST_DEVICE bool is_zero(const Field32& a) {
    if constexpr (timing == Timing::variable) {
      return is_zero(a.words) || is_equal(a.words, field_prime());
    } else {
      return either(is_zero(a.words), is_equal(a.words, field_prime()));
    }
  }

  friend GRIFFIN_HOST_DEVICE Field32 select(bool condition, const Field32& if_true,
                                            const Field32& if_false) {
    return {select(condition, if_true.words, if_false.words)};
  }

  friend GRIFFIN_HOST_DEVICE Field32 operator+(Field32 a, const Field32& b) {
    const Word carry = add_to(a.words, b.words);
    return {Folds::carry(a.words, carry)};
  }

  friend GRIFFIN_HOST_DEVICE Field32 operator-(Field32 a, const Field32& b) {
    const Word borrow = subtract_from(a.words, b.words);
    return {Folds::borrow(a.words, borrow)};
  }

  friend GRIFFIN_HOST_DEVICE Field32 operator-(const Field32& a) { return Field32{} - a; }

  friend GRIFFIN_HOST_DEVICE Field32 negate_if(bool negate, Field32 a) {
    // Inverting the bits gives 2^256 - 1 - a, which is -a + 2^32 + 976.
    const Word mask = select(negate, ~Word{0}, 0);
    GRIFFIN_UNROLL
    for (int i = 0; i < kWords; ++i) a.words[i] ^= mask;
    return {Folds::borrow(a.words, mask, detail::kFold - 1)};
  }

  friend GRIFFIN_HOST_DEVICE Field32 half(Field32 a) {
    const Word carry = add_to(a.words, select(is_odd(a.words), field_prime(), {}));
    GRIFFIN_UNROLL
    for (int i = 0; i < kWords; ++i) {
      a.words[i] = shift_pair_right(a.words[i], i + 1 < kWords ? a.words[i + 1] : carry, 1);
    }
    return a;
  }

  friend GRIFFIN_HOST_DEVICE Field32 operator*(const Field32& a, const Field32& b) {
    return reduce(wide_product(a.words, b.words));
  }

  friend GRIFFIN_HOST_DEVICE Field32 square(const Field32& a) {
    return reduce(wide_square(a.words));
  }

  /// a·b - c·d, under one reduction.
  friend GRIFFIN_HOST_DEVICE Field32 difference_of_products(const Field32& a, const Field32& b,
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
    high = Folds::borrow(high, borrow);
    GRIFFIN_UNROLL
    for (int i = 0; i < kWords; ++i) wide[kWords + i] = high[i];
    return reduce(wide);
  }

 private:
  using Folds = detail::Folds<timing>;

  /// 9 multiplications.
  GRIFFIN_HOST_DEVICE static Field32 reduce(const Words<2 * kWords>& wide) {
    // low + high·2^32 is already a split sum; high·977 goes on top of it.
    detail::SplitSum<kWords + 1> sum;
    Uint256 high;
    GRIFFIN_UNROLL
    for (int i = 0; i < kWords; ++i) {
      sum.even[i] = wide[i];
      sum.odd[i] = high[i] = wide[kWords + i];
    }
    sum.even[kWords] = sum.add_alternate(high, 0, detail::kFold, 0);
    sum.add_alternate(high, 1, detail::kFold, 0);
    const Words<kWords + 1> folded = sum.merged();

    // What is left above 2^256 is the top word of `high` plus less than 1000, so it has wrapped
    // if it is less than that word.
    const Word top = folded[kWords];
    const bool wrapped = top < high[kWords - 1];
    Uint256 low;
    GRIFFIN_UNROLL
    for (int i = 0; i < kWords; ++i) low[i] = folded[i];
    return {Folds::top(low, top, wrapped)};
  }
};

using VariableTimeField32 = Field32<Timing::variable>;

}  // namespace griffin::ec
