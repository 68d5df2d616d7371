/// A scalar as the steps that multiply a point by it: add an odd multiple, then double.
///
/// A recoding has `size()` steps, numbered from the least significant, and a `SignedWindows`. It
/// keeps its words in the caller's container, which needs only `operator[]`: a GPU can't index
/// registers.
#pragma once

#include <cstdint>

#include "ec/math/glv.h"
#include "ec/math/windows.h"

namespace griffin::ec {

inline constexpr int kWidestPointWindow = 5;

struct SignedWindows {
  bool glv;
  int window;  ///< Digits are odd and within ±2^window. From 1 to kWidestPointWindow.

  /// How many odd multiples of the point the digits call for.
  [[nodiscard]] constexpr int multiples() const { return 1 << (window - 1); }
};

struct Step {
  Digit digit;
  bool times_lambda;
  int doublings;  ///< After the addition.
};

/// One odd digit a window, in the signed bits that windows.h describes. Every scalar takes the same
/// steps, so GPU lanes with different scalars stay together.
template <class Container>
class RegularRecoding {
 public:
  static constexpr int kContainerWords = 2 * kShortWords;

  /// Without GLV, k is below n.
  GRIFFIN_HOST_DEVICE RegularRecoding(const Uint256& k, SignedWindows windows, Container& words)
      : words_(words), windows_(windows) {
    assert(windows.window >= 1 && windows.window <= kWidestPointWindow);
    if (windows.glv) {
      const std::array<ShortScalar, 2> halves = glv_split(k);
      store_signed_bits(halves[0], 0);
      store_signed_bits(halves[1], kShortWords);
    } else {
      const Uint256 bits = to_signed_bits(k);
      GRIFFIN_UNROLL
      for (int i = 0; i < kContainerWords; ++i) words[i] = i < kWords ? bits[i] : 0;
    }
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE SignedWindows windows() const { return windows_; }

  [[nodiscard]] GRIFFIN_HOST_DEVICE int size() const {
    return (bits() + windows_.window - 1) / windows_.window * (windows_.glv ? 2 : 1);
  }

  GRIFFIN_HOST_DEVICE Step operator[](int step) const {
    const bool times_lambda = windows_.glv && (step & 1) != 0;
    const int first_bit = (windows_.glv ? step >> 1 : step) * windows_.window;
    const int width = bits() - first_bit < windows_.window ? bits() - first_bit : windows_.window;
    const int word = (times_lambda ? kShortWords : 0) + (first_bit >> 5);
    const int next = word + 1 < kContainerWords ? word + 1 : word;
    return {to_digit(shift_pair_right(words_[word], words_[next], first_bit & 31), width),
            times_lambda, times_lambda || step == 0 ? 0 : windows_.window};
  }

 private:
  [[nodiscard]] GRIFFIN_HOST_DEVICE int bits() const {
    return windows_.glv ? kHalfBits : kScalarBits;
  }

  GRIFFIN_HOST_DEVICE void store_signed_bits(const ShortScalar& odd, int first_word) {
    ShortScalar bits = half(odd);
    bits.words[(kHalfBits - 1) / 32] ^= Word{1} << (kHalfBits - 1) % 32;
    GRIFFIN_UNROLL
    for (int i = 0; i < kShortWords; ++i) words_[first_word + i] = bits.words[i];
  }

  Container& words_;
  SignedWindows windows_;
};

/// The windowed non-adjacent form of both GLV halves. It skips runs of zeros, so it adds once in
/// `window + 2` bits on average, but its steps depend on the scalar: it suits one that rows share.
///
/// `write_variable_time` fills the container once; any number of threads may then read it through
/// this class.
template <class Container>
class WnafRecoding {
 public:
  /// A count, then a word a step. Even with a window of 1, no two digits of a half are adjacent.
  static constexpr int kContainerWords = 1 + 2 * (kHalfBits / 2 + 1);

  GRIFFIN_HOST_DEVICE static void write_variable_time(const Uint256& k, int window,
                                                      Container& words) {
    std::array<ShortScalar, 2> halves = glv_split(k);
    Word count = 0;
    Word doublings = 0;
    GRIFFIN_NO_UNROLL
    for (; !is_zero(halves[0]) || !is_zero(halves[1]); ++doublings) {
      GRIFFIN_UNROLL
      for (Word which = 0; which < 2; ++which) {
        ShortScalar& rest = halves[which];
        if (is_odd(rest)) {
          // The low `window + 1` bits as a signed number: taking it away clears them all.
          const int unused = 31 - window;
          const std::int32_t digit = static_cast<std::int32_t>(rest.words[0] << unused) >> unused;
          rest = rest - ShortScalar::from(digit);
          assert(count + 1 < kContainerWords);
          words[++count] = doublings << 16 | which << 8 | static_cast<std::uint8_t>(digit);
          doublings = 0;
        }
        rest = half(rest);
      }
    }
    words[0] = count;
  }

  GRIFFIN_HOST_DEVICE WnafRecoding(int window, const Container& words)
      : words_(words), window_(window) {}

  [[nodiscard]] GRIFFIN_HOST_DEVICE SignedWindows windows() const { return {true, window_}; }

  [[nodiscard]] GRIFFIN_HOST_DEVICE int size() const { return static_cast<int>(words_[0]); }

  GRIFFIN_HOST_DEVICE Step operator[](int step) const {
    const Word packed = words_[step + 1];
    const bool negative = (packed & 0x80) != 0;
    return {{((negative ? ~packed : packed) & 0x7f) >> 1, negative},
            (packed & 0x100) != 0,
            static_cast<int>(packed >> 16)};
  }

 private:
  const Container& words_;
  int window_;
};

}  // namespace griffin::ec
