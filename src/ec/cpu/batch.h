/// Affine arithmetic on many rows at once, with one inversion for them all (Montgomery's trick).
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
  Field product_before;  ///< Of the denominators of the earlier rows.
  Uint256 signed_bits;
  Digit digit;
  bool irregular;  ///< `point` is meaningless: the row is invalid, or takes the slow path.
};

// One copy each of the long routines that run once a row or less.

template <class Field>
[[gnu::noinline]] Field invert(const Field& a) {
  return invert_variable_time(a);
}

template <class Field>
[[gnu::noinline]] Affine<Field> normalize(const Jacobian<Field>& a) {
  return to_affine(a, invert(a.z));
}

template <class Field>
[[gnu::noinline]] bool decode(const std::uint8_t* bytes, Format format, Affine<Field>& point) {
  return decode_point(bytes, format, point);
}

/// Calls `use(i, 1 / denominator_of(i))` for each row, last row first. A row whose denominator is
/// zero becomes irregular and goes on with a denominator of one, so that it spoils no other.
template <class Field, class DenominatorOf, class Use>
[[gnu::noinline]] void invert_together(std::span<Row<Field>> rows, DenominatorOf denominator_of,
                                       Use use) {
  Field product = one<Field>();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Field denominator = denominator_of(i);
    if (is_zero(denominator)) [[unlikely]] {
      rows[i].irregular = true;
      denominator = one<Field>();
    }
    rows[i].denominator = denominator;
    rows[i].product_before = product;
    product = product * denominator;
  }
  Field inverse = invert(Field{product});
  for (std::size_t i = rows.size(); i-- > 0;) {
    const Field own = inverse * rows[i].product_before;
    inverse = inverse * rows[i].denominator;
    use(i, own);
  }
}

/// Adds `addend_of(i)` to each row's point, and then calls `after(i)`. 5M + 1S a row.
template <class Field, class AddendOf, class After>
void add_together(std::span<Row<Field>> rows, AddendOf addend_of, After after) {
  invert_together(
      rows, [=](std::size_t i) { return addend_of(i).x - rows[i].point.x; },
      [=](std::size_t i, const Field& run_inverse) {
        const Affine<Field> addend = addend_of(i);
        Affine<Field>& point = rows[i].point;
        point = add_along((addend.y - point.y) * run_inverse, point, point.x + addend.x);
        after(i);
      });
}

}  // namespace griffin::ec::cpu
