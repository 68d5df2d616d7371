/// Inversion modulo p by division steps: Bernstein and Yang, "Fast constant-time gcd computation
/// and modular inversion", 2019. It needs few multiplications, which is what a GPU is short of.
///
/// Starting from f = p and g = a, each step halves g, after adding or subtracting f if g is odd,
/// until g is 0 and f is ±1. Alongside, d·a = f and e·a = g (mod p), so ±d ends as the inverse.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

#include "ec/math/uint256.h"

namespace griffin::ec {
namespace safegcd {

inline constexpr int kLimbBits = 30;
inline constexpr int kLimbs = 9;
inline constexpr Word kLimbMask = (Word{1} << kLimbBits) - 1;

/// A signed number in 30-bit limbs. Only the last limb may be negative or larger.
using Number = std::array<std::int32_t, kLimbs>;

/// Thirty steps at once: (f, g) becomes (u·f + v·g, q·f + r·g) / 2^30.
/// Each row's absolute values sum to at most 2^30.
struct Transition {
  std::int32_t u, v, q, r;
};

/// The next thirty steps, which depend only on the low bits of f and g. `age` is the paper's
/// -(delta + 1/2): f and g swap when it is negative and g is odd.
GRIFFIN_HOST_DEVICE Transition next_steps(std::int32_t& age, Word f, Word g) {
  Word u = 1;
  Word v = 0;
  Word q = 0;
  Word r = 1;
  GRIFFIN_UNROLL
  for (int step = 0; step < kLimbBits; ++step) {
    const bool odd = (g & 1) != 0;
    const bool swap = both(odd, age < 0);
    const auto advance = [=](Word& kept, Word& halved) {
      const Word before = halved;
      halved = select(swap, halved - kept, select(odd, halved + kept, halved));
      kept = select(swap, before, kept);
    };
    advance(f, g);
    advance(u, q);
    advance(v, r);
    age = static_cast<std::int32_t>(select(swap, -age - 2, age - 1));
    // Doubling the first row instead of halving the second keeps the matrix whole.
    g >>= 1;
    u <<= 1;
    v <<= 1;
  }
  return {static_cast<std::int32_t>(u), static_cast<std::int32_t>(v), static_cast<std::int32_t>(q),
          static_cast<std::int32_t>(r)};
}

/// (s·x + t·y) / 2^30. If `Modular`, first adds the multiple of p, below 2^30·p, that makes the
/// division exact; the result's magnitude is then at most p more than the larger operand's.
template <bool Modular>
GRIFFIN_HOST_DEVICE Number combine(std::int32_t s, const Number& x, std::int32_t t,
                                   const Number& y) {
  assert(std::abs(std::int64_t{s}) + std::abs(std::int64_t{t}) <= 1 << kLimbBits);
  constexpr Word kNegatedInverseOfP = 0xd2253531;  // Modulo 2^32.
  std::int64_t sum = std::int64_t{s} * x[0] + std::int64_t{t} * y[0];
  const auto multiple = static_cast<std::int32_t>(
      Modular ? static_cast<Word>(sum) * kNegatedInverseOfP & kLimbMask : 0);

  // In signed limbs, p = 65536·2^240 - 4·2^30 - 977.
  sum = (sum - std::int64_t{multiple} * 977) >> kLimbBits;
  sum -= std::int64_t{multiple} * 4;
  Number result;
  GRIFFIN_UNROLL
  for (int i = 1; i < kLimbs; ++i) {
    sum += std::int64_t{s} * x[i] + std::int64_t{t} * y[i];
    if (i == kLimbs - 1) sum += std::int64_t{multiple} * 65536;
    result[i - 1] = static_cast<std::int32_t>(sum & kLimbMask);
    sum >>= kLimbBits;
  }
  result[kLimbs - 1] = static_cast<std::int32_t>(sum);
  return result;
}

template <bool Modular>
GRIFFIN_HOST_DEVICE void apply(const Transition& steps, Number& first, Number& second) {
  const Number new_first = combine<Modular>(steps.u, first, steps.v, second);
  second = combine<Modular>(steps.q, first, steps.r, second);
  first = new_first;
}

GRIFFIN_HOST_DEVICE Number to_number(const Uint256& value) {
  Number number;
  GRIFFIN_UNROLL
  for (int i = 0; i < kLimbs; ++i) {
    const int word = i * kLimbBits / 32;
    const Word next = word + 1 < kWords ? value[word + 1] : 0;
    number[i] = static_cast<std::int32_t>(shift_pair_right(value[word], next, i * kLimbBits % 32) &
                                          kLimbMask);
  }
  return number;
}

/// `number` must lie within ±2^270.
template <class Field>
GRIFFIN_HOST_DEVICE Field to_field(const Number& number) {
  Uint256 low;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    low[i] = static_cast<Word>(number[i]) >> (2 * i) | static_cast<Word>(number[i + 1])
                                                           << (kLimbBits - 2 * i);
  }
  const std::int32_t high = number[kLimbs - 1] >> 16;  // Multiples of 2^256 = 2^32 + 977.
  const Word size = select(high < 0, -high, high);
  assert(size <= 1 << 14);
  const Field folded = Field::from({size * 977, size});
  return Field::from(low) + select(high < 0, -folded, folded);
}

GRIFFIN_HOST_DEVICE bool is_zero(const Number& number) {
  std::int32_t bits = 0;
  GRIFFIN_UNROLL
  for (int i = 0; i < kLimbs; ++i) bits |= number[i];
  return bits == 0;
}

/// 590 steps bring g to zero for any 256-bit input: see "The safegcd implementation in libsecp256k1
/// explained". Further steps change neither f nor, modulo p, d.
inline constexpr int kMostRounds = 20;

template <Timing timing, class Field>
GRIFFIN_HOST_DEVICE Field invert(const Field& a) {
  Number f = to_number(field_prime());
  Number g = to_number(canonical(a));
  Number d{};
  Number e{1};
  std::int32_t age = -1;
  GRIFFIN_NO_UNROLL
  for (int round = 0; timing == Timing::constant ? round < kMostRounds : !is_zero(g); ++round) {
    const Transition steps = next_steps(age, f[0], g[0]);
    apply<false>(steps, f, g);
    apply<true>(steps, d, e);
  }
  assert(is_zero(g));
  const auto inverse = to_field<Field>(d);
  return select(f[kLimbs - 1] < 0, -inverse, inverse);
}

}  // namespace safegcd

/// 1/a, or 0 for 0, in twenty rounds of thirty steps.
template <class Field>
GRIFFIN_HOST_DEVICE Field invert(const Field& a) {
  return safegcd::invert<Timing::constant>(a);
}

/// The same, but it stops when it is done, after about 18 rounds.
template <class Field>
GRIFFIN_HOST_DEVICE Field invert_variable_time(const Field& a) {
  return safegcd::invert<Timing::variable>(a);
}

}  // namespace griffin::ec
