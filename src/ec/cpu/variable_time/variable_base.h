/// k·P in variable time: the GLV endomorphism (Gallant, Lambert and Vanstone, 2001) halves the
/// doublings, and the halves are read as wNAFs, which skip their runs of zeros. The odd
/// multiples of P share one z, as in libsecp256k1's ecmult, so that all additions are mixed. One
/// thread computes a batch's rows in turn, in Jacobian coordinates, and inverts once for them all.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <span>

#include "core/interrupt.h"
#include "ec/cpu/batch.h"
#include "ec/cpu/variable_time/kernels.h"
#include "ec/math/variable_base.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::variable_time {

/// The digits of an odd half's wNAF that are not zero, from the lowest up.
class WnafDigits {
 public:
  static constexpr int kEnd = 2 * kHalfBits;

  WnafDigits(const ShortScalar& odd, int window)
      : digit(low_digit(odd.words[0], window)), window_(window) {
    // The digit clears two bits or more, and without them a half fits.
    const Words<kShortWords> w = half(half(odd - ShortScalar::from(digit))).words;
    rest_ = static_cast<__int128>(Unsigned{w[3]} << 96 | Unsigned{w[2]} << 64 |
                                  Unsigned{w[1]} << 32 | w[0]);
  }

  void advance() {
    if (rest_ == 0) {
      bit = kEnd;
      return;
    }
    const auto low = static_cast<std::uint64_t>(rest_);
    const int zeros = low != 0 ? std::countr_zero(low)
                               : 64 + std::countr_zero(static_cast<std::uint64_t>(rest_ >> 64));
    rest_ >>= zeros;
    bit += 2 + zeros;
    digit = low_digit(static_cast<Word>(rest_), window_);
    rest_ = (rest_ - digit) >> 2;
  }

  int digit;
  int bit = 0;  ///< Of that digit, or kEnd after the last.

 private:
  using Unsigned = unsigned __int128;

  /// The low `window + 1` bits as a signed number.
  static int low_digit(Word bits, int window) {
    return static_cast<std::int32_t>(bits << (31 - window)) >> (31 - window);
  }

  int window_;
  __int128 rest_;  ///< What is left from two bits above the digit.
};

/// Either recoding, spelled out, so that one copy of the multiplication loop serves both.
class StepList {
 public:
  template <class Recoding>
  void assign(const Recoding& recoding) {
    windows_ = recoding.windows();
    size_ = recoding.size();
    for (int i = 0; i < size_; ++i) steps_[i] = recoding[i];
  }

  /// The steps of `WnafRecoding`. That goes a bit at a time, which is too slow for every row.
  void assign_wnaf(const Uint256& k, int window) {
    const std::array<ShortScalar, 2> halves = glv_split(k);
    std::array<WnafDigits, 2> digits{WnafDigits(halves[0], window), WnafDigits(halves[1], window)};
    windows_ = {.glv = true, .window = window};
    size_ = 0;
    for (int below = 0; std::min(digits[0].bit, digits[1].bit) != WnafDigits::kEnd;) {
      const bool times_lambda = digits[1].bit < digits[0].bit;
      WnafDigits& next = digits[times_lambda ? 1 : 0];
      steps_[size_++] = {{static_cast<Word>(std::abs(next.digit)) / 2, next.digit < 0},
                         times_lambda,
                         next.bit - below};
      below = next.bit;
      next.advance();
    }
  }

  [[nodiscard]] SignedWindows windows() const { return windows_; }
  [[nodiscard]] int size() const { return size_; }
  Step operator[](int step) const { return steps_[step]; }

 private:
  std::array<Step, 2 * kHalfBits> steps_{};
  SignedWindows windows_{};
  int size_ = 0;
};

/// Without GLV, which only a benchmark asks for, the windows are regular.
inline void recode(const Uint256& k, SignedWindows windows, StepList& steps) {
  if (windows.glv) return steps.assign_wnaf(k, windows.window);
  Words<RegularRecoding<Word*>::kContainerWords> words;
  steps.assign(RegularRecoding(k, windows, words));
}

template <class Field>
[[gnu::noinline]] Jacobian<Field> multiply_row(const Affine<Field>& point, const Uint256& k,
                                               const StepList& steps) {
  LocalMultiples<Field> multiples;
  const Jacobian<Field> product = multiply_distinct_variable_time(point, steps, multiples);
  if (is_zero(product.z)) [[unlikely]] {
    return multiply_any_variable_time(point, k);
  }
  return product;
}

template <class Field>
[[gnu::noinline]] void multiply_batch(const Multiplication& job, SignedWindows windows,
                                      std::span<Row<Field>> rows) {
  StepList steps;
  Affine<Field> point;
  bool valid_point = false;
  const auto find_product = [&](std::size_t i) {
    const auto row = static_cast<std::int64_t>(i);
    if (i % 64 == 63) core::check_interrupt();  // A tuned batch can take half a second.
    const Uint256 k = load_big_endian(job.scalars[row]);
    if (i == 0 || !job.scalars.is_shared()) recode(k, windows, steps);
    if (i == 0 || !job.points.is_shared()) {
      valid_point = decode(job.points[row], job.point_format, point);
    }
    rows[i].irregular = false;
    if (!valid_point || !is_valid_key(k)) {
      job.reject(row, valid_point ? Status::invalid_scalar : Status::invalid_point);
      return Field{};
    }
    // The group's order is prime, so this is finite.
    const Jacobian<Field> product = multiply_row(point, k, steps);
    rows[i].point = {product.x, product.y};
    return product.z;
  };
  invert_together(rows, find_product);
  for (std::int64_t i = 0; i < job.rows; ++i) {
    const Row<Field>& row = rows[i];
    if (row.irregular) continue;
    const Jacobian<Field> product{row.point.x, row.point.y, row.denominator};
    encode_point(to_affine(product, row.quotient), job.out_format, job.out_row(i));
    job.status[i] = Status::ok;
  }
}

}  // namespace griffin::ec::cpu::variable_time
