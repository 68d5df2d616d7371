/// Full products of numbers in 32-bit words.
///
/// A 64-bit product can only be added to an aligned pair of registers. So products that start at an
/// even word go to one sum, those at an odd word to another, and the two are added at the end.
#pragma once

#include "ec/math/uint256.h"

namespace griffin::ec {
namespace detail {

/// The value even + odd·2^32, of N words.
template <int N>
struct SplitSum {
  Words<N> even{};
  Words<N> odd{};

  /// Adds a[j]·factor at word `offset + j`, for j = first, first + 2, and so on. Returns the carry
  /// out of the last, which is not added.
  template <std::size_t M>
  GRIFFIN_HOST_DEVICE Word add_alternate(const std::array<Word, M>& a, int first, Word factor,
                                         int offset) {
    Words<N>& sum = (offset + first) % 2 == 0 ? even : odd;
    int at = (offset + first) / 2 * 2;
    CarryChain chain;
    GRIFFIN_UNROLL
    for (int j = first; j < static_cast<int>(M); j += 2, at += 2) {
      chain.add_product(sum[at], sum[at + 1], a[j], factor);
    }
    return chain.carry();
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE Words<N> merged() const {
    Words<N> total;
    total[0] = even[0];
    CarryChain chain;
    GRIFFIN_UNROLL
    for (int i = 1; i < N; ++i) total[i] = chain.add(even[i], odd[i - 1]);
    return total;
  }
};

/// The sum of a[j]·b[i] at word i + j: over all pairs, or with `AboveDiagonal` those with j > i.
///
/// Each row i makes two chains. The one that ends at a's last word ends on a pair that holds no
/// product yet, so it cannot overflow. The other's carry belongs at word i + M. The odd sum goes
/// first, so that all those carries can wait in the even sum, where two share a pair.
template <bool AboveDiagonal, std::size_t M, std::size_t N>
GRIFFIN_HOST_DEVICE Words<M + N> sum_rows(const std::array<Word, M>& a,
                                          const std::array<Word, N>& b) {
  constexpr int kLength = static_cast<int>(M);
  SplitSum<M + N> sum;
  GRIFFIN_UNROLL
  for (int parity = 1; parity >= 0; --parity) {
    GRIFFIN_UNROLL
    for (int i = 0; i < static_cast<int>(N); ++i) {
      const int least = AboveDiagonal ? i + 1 : 0;
      const int first = least + (least + i + parity) % 2;
      if (first >= kLength) continue;
      const Word carry = sum.add_alternate(a, first, b[i], i);
      if (i > 0 && (kLength - first) % 2 == 0) sum.even[i + kLength] = carry;
      assert(carry == 0 || (i > 0 && (kLength - first) % 2 == 0));
    }
  }
  return sum.merged();
}

}  // namespace detail

/// a·b, in M·N multiplications. M is at least 2.
template <std::size_t M, std::size_t N>
GRIFFIN_HOST_DEVICE Words<M + N> wide_product(const std::array<Word, M>& a,
                                              const std::array<Word, N>& b) {
  return detail::sum_rows<false>(a, b);
}

/// a², in 36 multiplications: the 28 cross terms, doubled, plus the 8 squares.
GRIFFIN_HOST_DEVICE Words<2 * kWords> wide_square(const Uint256& a) {
  const Words<2 * kWords> cross = detail::sum_rows<true>(a, a);
  Words<2 * kWords> total{};
  GRIFFIN_UNROLL
  for (int i = 1; i < 2 * kWords; ++i) total[i] = shift_pair_right(cross[i - 1], cross[i], 31);
  CarryChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) chain.add_product(total[2 * i], total[2 * i + 1], a[i], a[i]);
  return total;
}

}  // namespace griffin::ec
