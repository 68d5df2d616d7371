/// Affine additions on many rows at once, by Montgomery's batch inversion (1987): prefix products
/// on the way up, one inversion, and each row's inverse on the way down.
#pragma once

#include <cstdint>
#include <span>

#include "ec/math/encoding.h"
#include "ec/math/windows.h"

namespace griffin::ec::cpu {

/// Enough that the inversion is 2% of a batch's additions, and few enough to stay in L2.
inline constexpr std::int64_t kBatchRows = 1024;

/// What a row keeps between the passes over its batch.
template <class Field>
struct Row {
  Affine<Field> point;
  Field denominator;
  Field quotient;
  Uint256 signed_bits;
  Digit digit;
  bool irregular;  ///< `point` is meaningless: the row is invalid, or takes the slow path.
};

// Not inlined: these are long, and run once a row or less.

template <class Field>
[[gnu::noinline]] Field reciprocal(const Field& a) {
  return safegcd::invert<Field::kTiming>(a);
}

template <class Field>
[[gnu::noinline]] Affine<Field> normalize(const Jacobian<Field>& a) {
  return to_affine(a, reciprocal(a.z));
}

template <class Field>
[[gnu::noinline]] bool decode(const std::uint8_t* bytes, Format format, Affine<Field>& point) {
  return decode_point(bytes, format, point);
}

/// Sets each row's `denominator` to `denominator_of(i)`, and its `quotient` to the inverse of that.
/// 3M a row. In variable time a zero makes its row irregular and counts as one, so that it spoils
/// no other row. In constant time there must be none.
template <class Field, class DenominatorOf>
GRIFFIN_HOST_DEVICE void invert_together(std::span<Row<Field>> rows, DenominatorOf denominator_of) {
  Field product = one<Field>();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Field denominator = denominator_of(i);
    assert(Field::kTiming == Timing::variable || !is_zero(denominator));
    if (Field::kTiming == Timing::variable && is_zero(denominator)) [[unlikely]] {
      rows[i].irregular = true;
      denominator = one<Field>();
    }
    rows[i].denominator = denominator;
    rows[i].quotient = product;
    product = product * denominator;
  }
  // A copy: passing `product` by reference would keep it in memory all through the loop.
  Field inverse = reciprocal(Field{product});
  for (std::size_t i = rows.size(); i-- > 0;) {
    rows[i].quotient = inverse * rows[i].quotient;
    inverse = inverse * rows[i].denominator;
  }
}

/// Adds `addend_of(i)` to each row's point, and then calls `after(i)`. 5M + 1S a row.
///
/// This is `add_along` with a loop for each product. A row's products depend on each other, and
/// only in loops this short does out-of-order execution overlap them with the next row's.
template <class Field, class AddendOf, class After>
[[gnu::noinline, gnu::flatten]] void add_together(std::span<Row<Field>> rows, AddendOf addend_of,
                                                  After after) {
  invert_together(rows, [=](std::size_t i) { return addend_of(i).x - rows[i].point.x; });
  constexpr auto kSlope = &Row<Field>::quotient;
  constexpr auto kNextX = &Row<Field>::denominator;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Affine<Field> addend = addend_of(i);
    Row<Field>& row = rows[i];
    row.*kSlope = row.quotient * (addend.y - row.point.y);
    row.*kNextX = row.point.x + addend.x;
  }
  for (Row<Field>& row : rows) row.*kNextX = square(row.*kSlope) - row.*kNextX;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Row<Field>& row = rows[i];
    row.point = {row.*kNextX, row.*kSlope * (row.point.x - row.*kNextX) - row.point.y};
    after(i);
  }
}

}  // namespace griffin::ec::cpu
