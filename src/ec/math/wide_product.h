/// Full products of numbers in 32-bit words.
///
/// A 64-bit product can only be added to an aligned pair of registers. So products that start at an
/// even word go to one sum, those at an odd word to another, and the two are added at the end.
#pragma once

#include "ec/math/uint256.h"

namespace griffin::ec {
namespace detail {

/// The value even + odd·2^32.
template <int N>
struct SplitSum {
  Words<N + 1> even{};
  Words<N + 1> odd{};

  /// Adds a[j]·factor at word `offset + j`, for j = first, first + 2, ... Nothing above the last
  /// product may have been written yet, as the carry is stored there and goes no further.
  template <std::size_t M>
  GRIFFIN_HOST_DEVICE void add_alternate(const std::array<Word, M>& a, int first, Word factor,
                                         int offset, bool can_carry) {
    Words<N + 1>& sum = (offset + first) % 2 == 0 ? even : odd;
    int at = (offset + first) / 2 * 2;
    CarryChain chain;
    GRIFFIN_UNROLL
    for (int j = first; j < static_cast<int>(M); j += 2, at += 2) {
      chain.add_product(sum[at], sum[at + 1], a[j], factor);
    }
    if (can_carry) sum[at] = chain.carry();
  }

  /// Adds the words of `a` from `first` up, times `factor`, at word `offset`. Call it with
  /// offsets 0, 1, 2, ... Then the chain that ends at a's last word ends on a pair holding at most
  /// a carry, so it cannot overflow.
  template <std::size_t M>
  GRIFFIN_HOST_DEVICE void add_row(const std::array<Word, M>& a, int first, Word factor,
                                   int offset) {
    constexpr int kLast = static_cast<int>(M) - 1;
    GRIFFIN_UNROLL
    for (int start = first; start < first + 2; ++start) {
      const bool reaches_last = (kLast - start) % 2 == 0;
      if (start <= kLast) add_alternate(a, start, factor, offset, offset > 0 && !reaches_last);
    }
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

}  // namespace detail

/// a·b, in M·N multiplications. M is at least 2.
template <std::size_t M, std::size_t N>
GRIFFIN_HOST_DEVICE Words<M + N> wide_product(const std::array<Word, M>& a,
                                              const std::array<Word, N>& b) {
  detail::SplitSum<M + N> sum;
  GRIFFIN_UNROLL
  for (int i = 0; i < static_cast<int>(N); ++i) sum.add_row(a, 0, b[i], i);
  return sum.merged();
}

/// a², in 36 multiplications: the 28 cross terms, doubled, plus the 8 squares.
GRIFFIN_HOST_DEVICE Words<2 * kWords> wide_square(const Uint256& a) {
  detail::SplitSum<2 * kWords> sum;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords - 1; ++i) sum.add_row(a, i + 1, a[i], i);
  const Words<2 * kWords> cross = sum.merged();

  Words<2 * kWords> total{};
  GRIFFIN_UNROLL
  for (int i = 1; i < 2 * kWords; ++i) total[i] = shift_pair_right(cross[i - 1], cross[i], 31);
  CarryChain chain;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) chain.add_product(total[2 * i], total[2 * i + 1], a[i], a[i]);
  return total;
}

}  // namespace griffin::ec
