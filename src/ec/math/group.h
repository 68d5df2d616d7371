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

/// a + b, given the slope of the line through them and the sum of their x. 1M + 1S.
template <class Field>
GRIFFIN_HOST_DEVICE Affine<Field> add_along(const Field& slope, const Affine<Field>& a,
                                            const Field& x_sum) {
  const Field x = square(slope) - x_sum;
  return {x, slope * (a.x - x) - a.y};
}

template <class Field>
struct Chord {
  Field x, y;
  Field run_squared, run_cubed;  ///< The factors by which z² and z³ grow.
};

/// What all projective additions share: (x, y) plus the point at (x + run, y + rise). 4M + 2S.
template <class Field>
GRIFFIN_HOST_DEVICE Chord<Field> follow_chord(const Field& x, const Field& y, const Field& run,
                                              const Field& rise) {
  const Field run_squared = square(run);
  const Field run_cubed = run_squared * run;
  const Field scaled_x = x * run_squared;
  const Field sum_x = square(rise) - run_cubed - scaled_x - scaled_x;
  return {sum_x, difference_of_products(rise, scaled_x - sum_x, y, run_cubed), run_squared,
          run_cubed};
}

/// 8M + 3S.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> add_distinct(const Jacobian<Field>& a, const Affine<Field>& b) {
  const Field zz = square(a.z);
  const Field run = b.x * zz - a.x;
  const auto sum = follow_chord(a.x, a.y, run, b.y * (zz * a.z) - a.y);
  return {sum.x, sum.y, a.z * run};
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

/// a + b, for any a.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> add_any_variable_time(const Jacobian<Field>& a,
                                                          const Affine<Field>& b) {
  const Jacobian<Field> lifted{b.x, b.y, one<Field>()};
  if (is_zero(a.z)) return lifted;
  const Jacobian<Field> sum = add_distinct(a, b);
  // With equal x, sum.x is the square of the difference in y.
  return is_zero(sum.z) && is_zero(sum.x) ? twice(lifted) : sum;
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
  return to_affine(a, invert_variable_time(a.z));
}

}  // namespace griffin::ec
