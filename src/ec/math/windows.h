/// k·G as a sum of one table entry a window, with no doublings.
///
/// Read each bit of a 256-bit string as +1 if it is set and -1 if it is clear. That spells every
/// odd number within ±2^256 in exactly one way, and k or k - n is odd. Any run of w bits is then an
/// odd digit within ±2^w: never zero, and with no carry into its neighbour. So a window's table
/// holds the 2^(w-1) positive odd multiples of its base, and a negative digit negates y.
///
/// Adding the windows from the lowest up, the sum so far is smaller than the next term, and both
/// together stay below n until the top window. Only that last addition can meet an equal or
/// opposite point. It is opposite for k = 0. It is equal if the top term less the others is ±n, and
/// n has just one spelling, whose top window is all ones: so for one pair ±k, at the last entry.
#pragma once

#include <cstdint>

#include "ec/math/group.h"
#include "ec/math/uint256.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

inline constexpr int kScalarBits = 256;

/// The fewest windows that cover a scalar, as even in width as they can be, the wider ones first.
class WindowLayout {
 public:
  constexpr explicit WindowLayout(int widest)
      : count_((kScalarBits + widest - 1) / widest),
        narrow_(kScalarBits / count_),
        wide_count_(kScalarBits % count_) {}

  [[nodiscard]] constexpr int count() const { return count_; }
  [[nodiscard]] constexpr int width(int window) const {
    return narrow_ + (window < wide_count_ ? 1 : 0);
  }
  [[nodiscard]] constexpr int first_bit(int window) const {
    return window * narrow_ + wide_before(window);
  }
  /// A window's entry i is (2i + 1)·2^first_bit·G.
  [[nodiscard]] constexpr Word first_entry(int window) const {
    return static_cast<Word>(window + wide_before(window)) << (narrow_ - 1);
  }
  [[nodiscard]] constexpr std::int64_t entries() const { return first_entry(count_); }

 private:
  [[nodiscard]] constexpr int wide_before(int window) const {
    return window < wide_count_ ? window : wide_count_;
  }

  int count_;
  int narrow_;
  int wide_count_;
};

/// A finite point with canonical coordinates: one cache line.
struct alignas(64) TableEntry {
  Uint256 x, y;
};

constexpr std::int64_t table_bytes(const WindowLayout& layout) {
  return layout.entries() * std::int64_t{sizeof(TableEntry)};
}

struct TableView {
  const TableEntry* entries;
  WindowLayout layout;
};

template <class Field>
GRIFFIN_HOST_DEVICE TableEntry to_entry(const Affine<Field>& point) {
  return {canonical(point.x), canonical(point.y)};
}

/// The entry's point, or its negative.
template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> to_point(const TableEntry& entry, bool negative = false) {
  return {Field::from(entry.x), negate_if(negative, Field::from(entry.y))};
}

/// The bits that spell k, or k - n if k is even. From n up, k gives bits that spell some other
/// odd number.
GRIFFIN_HOST_DEVICE Uint256 to_signed_bits(Uint256 k) {
  // The odd number m is spelled (m + 2^256 - 1) / 2: shifted right, with its sign bit inverted.
  const Word negative = subtract_from(k, select(is_odd(k), {}, group_order()));
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    k[i] = shift_pair_right(k[i], i + 1 < kWords ? k[i + 1] : ~negative, 1);
  }
  return k;
}

/// ±(2·index + 1).
struct Digit {
  Word index;
  bool negative;
};

/// The digit in the low `width` bits of `bits`.
GRIFFIN_HOST_DEVICE Digit to_digit(Word bits, int width) {
  assert(width >= 1 && width <= kWidestWindow);
  const Word sign_bit = Word{1} << (width - 1);
  const bool negative = (bits & sign_bit) == 0;
  return {select(negative, ~bits, bits) & (sign_bit - 1), negative};
}

/// A window's digit, with its index counted from the start of the table. `signed_bits[i]` is word
/// i of `to_signed_bits`, wherever the caller keeps it.
template <class Bits>
GRIFFIN_HOST_DEVICE Digit window_digit(const Bits& signed_bits, const WindowLayout& layout,
                                       int window) {
  assert(window >= 0 && window < layout.count());
  const unsigned first_bit = layout.first_bit(window);
  const unsigned word = first_bit / 32;
  const Word bits = shift_pair_right(signed_bits[word], signed_bits[(word + 1) % kWords],
                                     static_cast<int>(first_bit % 32));
  const Digit digit = to_digit(bits, layout.width(window));
  return {layout.first_entry(window) + digit.index, digit.negative};
}

/// start + k·G for any start and any k below n: the slow path for rows that met an equal or
/// opposite point.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> add_multiple_variable_time(Jacobian<Field> start,
                                                               const Uint256& k,
                                                               const TableView& table) {
  assert(is_less(k, group_order()));
  Uint256 signed_bits = to_signed_bits(k);
  GRIFFIN_NO_UNROLL
  for (int window = 0; window < table.layout.count(); ++window) {
    const Digit digit = window_digit(signed_bits, table.layout, window);
    start =
        add_any_variable_time(start, to_point<Field>(table.entries[digit.index], digit.negative));
  }
  // Being indexed at run time, they are in memory even on a GPU.
  for (Word& word : signed_bits) static_cast<volatile Word&>(word) = 0;
  return start;
}

}  // namespace griffin::ec
