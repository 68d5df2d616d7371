/// Point formulas for y² = x³ + 7, over any field type. M counts multiplications and S squares.
///
/// None of them uses the 7, so they hold on every curve y² = x³ + b. An addition is "distinct" if
/// it needs finite points with different x. Given others it yields a zero denominator, which every
/// later distinct addition and doubling keeps, so that one test at the end finds the row to redo.
#pragma once

#include "ec/math/safegcd.h"
#include "ec/math/uint256.h"

namespace griffin::ec {

/// A finite point.
template <class Field>
struct Affine {
  Field x, y;
};

/// (x/z², y/z³); infinity if z is zero.
template <class Field>
struct Jacobian {
  Field x, y, z;
};

/// (x/zz, y/zzz), where zz³ = zzz²; infinity if they are zero.
template <class Field>
struct Xyzz {
  Field x, y, zz, zzz;
};

template <class Field>
GRIFFIN_HOST_DEVICE Field one() {
  return Field::from({1});
}

template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> generator() {
  return {Field::from(generator_x()), Field::from(generator_y())};
}

template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> negate_if(bool negate, const Affine<Field>& a) {
  return {a.x, negate_if(negate, a.y)};
}

template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> select(bool condition, const Affine<Field>& if_true,
                                         const Affine<Field>& if_false) {
  return {select(condition, if_true.x, if_false.x), select(condition, if_true.y, if_false.y)};
}

template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> select(bool condition, const Jacobian<Field>& if_true,
                                           const Jacobian<Field>& if_false) {
  return {select(condition, if_true.x, if_false.x), select(condition, if_true.y, if_false.y),
          select(condition, if_true.z, if_false.z)};
}

template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> to_jacobian(const Affine<Field>& a) {
  return {a.x, a.y, one<Field>()};
}

/// 2M.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> to_jacobian(const Xyzz<Field>& a) {
  return {a.x * a.zz, a.y * a.zzz, a.zz};
}

/// a + b, given the slope of the line through them and the sum of their x. 1M + 1S.
template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> add_along(const Field& slope, const Affine<Field>& a,
                                            const Field& x_sum) {
  const Field x = square(slope) - x_sum;
  return {x, slope * (a.x - x) - a.y};
}

template <class Field>
struct Addition {
  Field x, y;
  Field hh, hhh;  ///< H² and H³, the factors by which z² and z³ grow.
};

/// The mixed addition that Jacobian and XYZZ points share: (x, y) plus the point at (x + H, y + R),
/// both scaled by the same z. 4M + 2S.
template <class Field>
GRIFFIN_HOST_DEVICE Addition<Field> mixed_addition(const Field& x, const Field& y, const Field& h,
                                                   const Field& r) {
  const Field hh = square(h);
  const Field hhh = hh * h;
  const Field scaled_x = x * hh;
  const Field sum_x = square(r) - hhh - scaled_x - scaled_x;
  return {sum_x, difference_of_products(r, scaled_x - sum_x, y, hhh), hh, hhh};
}

/// 8M + 3S.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> add_distinct(const Jacobian<Field>& a, const Affine<Field>& b) {
  const Field zz = square(a.z);
  const Field h = b.x * zz - a.x;
  const auto sum = mixed_addition(a.x, a.y, h, b.y * (zz * a.z) - a.y);
  return {sum.x, sum.y, a.z * h};
}

/// 2a, for any point: the curve has none with y = 0. 3M + 4S.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> twice(const Jacobian<Field>& a) {
  const Field xx = square(a.x);
  const Field slope = xx + xx + xx;
  const Field two_y = a.y + a.y;
  const Field four_yy = square(two_y);
  const Field scaled_x = a.x * four_yy;
  const Field x = square(slope) - scaled_x - scaled_x;
  return {x, slope * (scaled_x - x) - half(square(four_yy)), two_y * a.z};
}

/// Whether a distinct addition that gave `sum` was handed the same point twice. Where H is zero,
/// the sum's x is R².
template <class Field>
GRIFFIN_HOST_DEVICE bool met_equal_points(const Jacobian<Field>& sum) {
  return both(is_zero(sum.z), is_zero(sum.x));
}

/// a + b for any a, given `add_distinct(a, b)`. That is right unless a is infinite or equal to b,
/// so both of those answers are at hand to select. 2M + 4S.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> complete_addition(const Jacobian<Field>& a,
                                                      const Affine<Field>& b,
                                                      const Jacobian<Field>& distinct_sum) {
  return select(is_zero(a.z), to_jacobian(b),
                select(met_equal_points(distinct_sum), twice(to_jacobian(b)), distinct_sum));
}

/// a + b, for any a. 10M + 7S.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> add_any(const Jacobian<Field>& a, const Affine<Field>& b) {
  return complete_addition(a, b, add_distinct(a, b));
}

/// The same, at the cost of a distinct addition.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> add_any_variable_time(const Jacobian<Field>& a,
                                                          const Affine<Field>& b) {
  if (is_zero(a.z)) return to_jacobian(b);
  const Jacobian<Field> sum = add_distinct(a, b);
  return met_equal_points(sum) ? twice(to_jacobian(b)) : sum;
}

/// 3M + 1S.
template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> to_affine(const Jacobian<Field>& a, const Field& z_inverse) {
  const Field zz_inverse = square(z_inverse);
  return {a.x * zz_inverse, a.y * (zz_inverse * z_inverse)};
}

/// `a` must be finite.
template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> to_affine_variable_time(const Jacobian<Field>& a) {
  assert(!is_zero(a.z));
  return to_affine(a, invert_variable_time(a.z));
}

}  // namespace griffin::ec
