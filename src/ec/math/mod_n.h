/// Arithmetic modulo the group order n, for signatures and spending tweaks. Results are below n,
/// and so must operands be, unless a function says otherwise.
#pragma once

#include "ec/math/safegcd.h"
#include "ec/math/uint256.h"
#include "ec/math/wide_product.h"

namespace griffin::ec::mod_n {

/// value + carry·2^256, which is below 2n.
GRIFFIN_HOST_DEVICE Uint256 reduce(const Uint256& value, Word carry = 0) {
  Uint256 less_n = value;
  const bool borrowed = subtract_from(less_n, group_order()) != 0;
  return select(both(borrowed, carry == 0), value, less_n);
}

GRIFFIN_HOST_DEVICE Uint256 add(Uint256 a, const Uint256& b) {
  const Word carry = add_to(a, b);
  return reduce(a, carry);
}

GRIFFIN_HOST_DEVICE Uint256 negate(const Uint256& a) {
  Uint256 difference = group_order();
  subtract_from(difference, a);
  return reduce(difference);
}

/// Whether a is above n/2.
GRIFFIN_HOST_DEVICE bool is_high(const Uint256& a) { return is_less(negate(a), a); }

namespace detail {

/// 2^256 - n, of 129 bits.
GRIFFIN_HOST_DEVICE constexpr Words<5> fold_factor() {
  return {0x2fc9bebf, 0x402da173, 0x50b75fc4, 0x45512319, 0x00000001};
}

/// Schoolbook multiplication in limbs of either width. `Pair` holds two of them.
template <class Limb, class Pair>
class Schoolbook {
 public:
  /// The folds leave 386 bits, then 260, and then less than 2n.
  GRIFFIN_HOST_DEVICE static Uint256 multiply(const Uint256& a, const Uint256& b) {
    Limbs<512> wide{};
    add_product(wide, to_limbs(a), to_limbs(b));
    const Limbs<257> folded = fold<257>(fold<260>(fold<386>(wide)));
    Uint256 low;
    GRIFFIN_UNROLL
    for (int i = 0; i < kWords; ++i)
      low[i] = static_cast<Word>(folded[32 * i / kBits] >> 32 * i % kBits);
    return reduce(low, static_cast<Word>(folded.back()));
  }

 private:
  static constexpr int kBits = 8 * sizeof(Limb);
  static constexpr std::size_t kLow = 256 / kBits;

  template <std::size_t kLength>
  using Limbs = std::array<Limb, (kLength + kBits - 1) / kBits>;

  template <std::size_t N>
  GRIFFIN_HOST_DEVICE static Limbs<32 * N> to_limbs(const std::array<Word, N>& words) {
    Limbs<32 * N> limbs{};
    GRIFFIN_UNROLL
    for (std::size_t i = 0; i < N; ++i) limbs[32 * i / kBits] |= Limb{words[i]} << 32 * i % kBits;
    return limbs;
  }

  /// sum += a·b, which must fit.
  template <std::size_t N, std::size_t A, std::size_t B>
  GRIFFIN_HOST_DEVICE static void add_product(std::array<Limb, N>& sum,
                                              const std::array<Limb, A>& a,
                                              const std::array<Limb, B>& b) {
    GRIFFIN_UNROLL
    for (std::size_t i = 0; i < A; ++i) {
      Pair column = 0;
      GRIFFIN_UNROLL
      for (std::size_t j = i; j < N; ++j) {
        column = (column >> kBits) + sum[j] + (j - i < B ? Pair{a[i]} * b[j - i] : 0);
        sum[j] = static_cast<Limb>(column);
      }
    }
  }

  /// The same residue in fewer bits: what lies above 2^256 comes down by the factor.
  template <std::size_t kLength, std::size_t N>
  GRIFFIN_HOST_DEVICE static Limbs<kLength> fold(const std::array<Limb, N>& wide) {
    Limbs<kLength> sum{};
    std::array<Limb, N - kLow> high;
    GRIFFIN_UNROLL
    for (std::size_t i = 0; i < kLow; ++i) sum[i] = wide[i];
    GRIFFIN_UNROLL
    for (std::size_t i = kLow; i < N; ++i) high[i - kLow] = wide[i];
    add_product(sum, high, to_limbs(fold_factor()));
    return sum;
  }
};

using InWords = Schoolbook<Word, std::uint64_t>;

/// As `safegcd::combine`, modulo n.
GRIFFIN_HOST_DEVICE safegcd::Number combine(std::int32_t s, const safegcd::Number& x,
                                            std::int32_t t, const safegcd::Number& y) {
  constexpr Word kNegatedInverse = 0x5588b13f;  // Of n, modulo 2^32.
  const safegcd::Number order = safegcd::to_number(group_order());
  const auto term = [&](int i) { return std::int64_t{s} * x[i] + std::int64_t{t} * y[i]; };
  const std::int64_t multiple = static_cast<Word>(term(0)) * kNegatedInverse & safegcd::kLimbMask;
  std::int64_t sum = (term(0) + multiple * order[0]) >> safegcd::kLimbBits;
  safegcd::Number result;
  GRIFFIN_UNROLL
  for (int i = 1; i < safegcd::kLimbs; ++i) {
    sum += term(i) + multiple * order[i];
    result[i - 1] = static_cast<std::int32_t>(sum & safegcd::kLimbMask);
    sum >>= safegcd::kLimbBits;
  }
  result.back() = static_cast<std::int32_t>(sum);
  return result;
}

}  // namespace detail

/// For any 256-bit numbers.
GRIFFIN_HOST_DEVICE Uint256 multiply(const Uint256& a, const Uint256& b) {
#ifdef __CUDA_ARCH__
  return detail::InWords::multiply(a, b);
#else
  return detail::Schoolbook<std::uint64_t, unsigned __int128>::multiply(a, b);
#endif
}

/// 1/a, or 0 for 0, by the division steps of safegcd.h.
GRIFFIN_HOST_DEVICE Uint256 invert_variable_time(const Uint256& a) {
  safegcd::Number f = safegcd::to_number(group_order());
  safegcd::Number g = safegcd::to_number(a);
  safegcd::Number d{};
  safegcd::Number e{1};
  std::int32_t age = -1;
  GRIFFIN_NO_UNROLL
  while (!safegcd::is_zero(g)) {
    const safegcd::Transition steps = safegcd::next_steps(age, f[0], g[0]);
    safegcd::apply<false>(steps, f, g);
    const safegcd::Number next_d = detail::combine(steps.u, d, steps.v, e);
    e = detail::combine(steps.q, d, steps.r, e);
    d = next_d;
  }
  // d is low + high·2^256, and has grown by at most n a round.
  Uint256 low;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    low[i] = static_cast<Word>(d[i]) >> (2 * i) | static_cast<Word>(d[i + 1]) << (30 - 2 * i);
  }
  const std::int32_t high = d.back() >> 16;
  const Words<7> p =
      wide_product(Words<2>{static_cast<Word>(high < 0 ? -high : high)}, detail::fold_factor());
  const Uint256 folded{p[0], p[1], p[2], p[3], p[4]};
  const Uint256 inverse = add(reduce(low), select(high < 0, negate(folded), folded));
  return select(f.back() < 0, negate(inverse), inverse);
}

}  // namespace griffin::ec::mod_n
