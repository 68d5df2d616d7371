/// k·P for a point that changes with the row.
///
/// The odd multiples P, 3P, 5P, ... live in the caller's `Multiples`, which has
///     void put(int index, Coordinate which, const Field& value);
///     Field get(int index, Coordinate which) const;
/// and room for `kCoordinates` values at each of `SignedWindows::multiples()` indices.
#pragma once

#include <array>

#include "ec/math/group.h"
#include "ec/math/recoding.h"

namespace griffin::ec {

/// λ times the point (x, y) is (beta_x, y).
enum class Coordinate : int { x, y, beta_x };
inline constexpr int kCoordinates = 3;

/// `Multiples` in the thread's own memory.
template <class Field>
class LocalMultiples {
 public:
  GRIFFIN_HOST_DEVICE void put(int index, Coordinate which, const Field& value) {
    values_[index][static_cast<int>(which)] = value;
  }
  [[nodiscard]] GRIFFIN_HOST_DEVICE Field get(int index, Coordinate which) const {
    return values_[index][static_cast<int>(which)];
  }

 private:
  std::array<std::array<Field, kCoordinates>, 1 << (kWidestPointWindow - 1)> values_;
};

/// Stores the x and y of the odd multiples, as Jacobian points with one z, and returns that z.
/// 9M + 3S a multiple, and no inversion.
///
/// Without their z they are affine points of the curve y² = x³ + 7·z^6, where the same formulas
/// hold. A result found there comes back by multiplying its own z by this one.
template <class Field, class Multiples>
GRIFFIN_HOST_DEVICE Field store_odd_multiples(const Affine<Field>& point, SignedWindows windows,
                                              Multiples& multiples) {
  constexpr Coordinate kGrowth = Coordinate::beta_x;  // Free until the second pass.
  const Jacobian<Field> doubled = twice(Jacobian<Field>{point.x, point.y, one<Field>()});
  const Field zz = square(doubled.z);
  Affine<Field> stride{doubled.x, doubled.y};
  Affine<Field> odd{point.x * zz, point.y * (zz * doubled.z)};

  // Meloni's addition of two points with the same z. The sum's z is h times theirs, and the
  // stride's coordinates for that z fall out on the way.
  const int last = windows.multiples() - 1;
  GRIFFIN_NO_UNROLL
  for (int i = 0; i < last; ++i) {
    const Field h = odd.x - stride.x;
    const Field r = odd.y - stride.y;
    multiples.put(i, Coordinate::x, odd.x);
    multiples.put(i, Coordinate::y, odd.y);
    multiples.put(i, kGrowth, h);
    const Field hh = square(h);
    const Field scaled_x = odd.x * hh;
    stride.x = stride.x * hh;
    stride.y = stride.y * (scaled_x - stride.x);
    odd = add_along(r, stride, stride.x + scaled_x);
  }

  // Back down, bringing each multiple to the z of the last.
  Field growth = one<Field>();
  GRIFFIN_NO_UNROLL
  for (int i = last; i >= 0; --i) {
    if (i < last) {
      growth = growth * multiples.get(i, kGrowth);
      const Field growth_squared = square(growth);
      odd = {multiples.get(i, Coordinate::x) * growth_squared,
             multiples.get(i, Coordinate::y) * (growth_squared * growth)};
    }
    multiples.put(i, Coordinate::x, odd.x);
    multiples.put(i, Coordinate::y, odd.y);
    if (windows.glv) multiples.put(i, Coordinate::beta_x, odd.x * Field::from(glv_beta()));
  }
  return doubled.z * growth;
}

namespace detail {

template <class Field, class Multiples>
GRIFFIN_HOST_DEVICE Affine<Field> addend_of(const Step& step, const Multiples& multiples) {
  const int index = static_cast<int>(step.digit.index);
  return negate_if(
      step.digit.negative,
      Affine<Field>{multiples.get(index, step.times_lambda ? Coordinate::beta_x : Coordinate::x),
                    multiples.get(index, Coordinate::y)});
}

struct NoPacing {
  GRIFFIN_HOST_DEVICE void operator()() const {}
};

}  // namespace detail

/// k·point, for a recoding of k. Its z is zero if an addition met an equal or opposite point, which
/// only a few scalars cause: `multiply_any_variable_time` then has the answer. A point off the
/// curve gives a meaningless result, in the same steps. `pace()` is called after each run of
/// doublings.
template <class Field, class Recoding, class Multiples, class Pace = detail::NoPacing>
GRIFFIN_HOST_DEVICE Jacobian<Field> multiply_distinct_variable_time(const Affine<Field>& point,
                                                                    const Recoding& steps,
                                                                    Multiples& multiples,
                                                                    Pace pace = {}) {
  const Field common_z = store_odd_multiples(point, steps.windows(), multiples);
  Step step = steps[steps.size() - 1];
  const Affine<Field> first = detail::addend_of<Field>(step, multiples);
  Jacobian<Field> sum{first.x, first.y, one<Field>()};
  GRIFFIN_NO_UNROLL
  for (int i = steps.size() - 2; i >= 0; --i) {
    GRIFFIN_NO_UNROLL
    for (int doubling = 0; doubling < step.doublings; ++doubling) sum = twice(sum);
    if (step.doublings > 0) pace();
    step = steps[i];
    sum = add_distinct(sum, detail::addend_of<Field>(step, multiples));
  }
  return {sum.x, sum.y, sum.z * common_z};
}

/// k·point for any k and any point of the curve, by regular signed windows over both GLV halves.
/// `multiples.scan(index)` returns the x and y at a secret index. `words` holds the digits.
///
/// The sum so far is a·P + b·λP. Adding d·P to it meets an equal or opposite point only if
/// (a ± d) + b·λ = 0 (mod n), and likewise for d·λP. No pair but (0, 0) solves that within
/// ±sqrt(n/3), since a² - ab + b² is then a multiple of n. Until the last window a and b stay well
/// inside that bound, and the half that is not being added to is odd, or odd times a power of two,
/// so it is not zero. Only the last two additions therefore need complete formulas.
template <int kWindow, class Field, class Multiples, class Container, class Pace = detail::NoPacing>
GRIFFIN_HOST_DEVICE Jacobian<Field> multiply_any(const Affine<Field>& point, const Uint256& k,
                                                 Multiples& multiples, Container& words,
                                                 Pace pace = {}) {
  static_assert(kWindow >= 2, "The halves, less a window, must be within sqrt(n/3).");
  const Field common_z = store_odd_multiples(point, {.glv = false, .window = kWindow}, multiples);
  const RegularRecoding steps(k, {.glv = true, .window = kWindow}, words);
  Jacobian<Field> sum{};
  GRIFFIN_NO_UNROLL
  for (int i = steps.size() - 1; i >= 0; --i) {
    const Step step = steps[i];
    Affine<Field> addend = negate_if(step.digit.negative, multiples.scan(step.digit.index));
    if (step.times_lambda) addend.x = addend.x * Field::from(glv_beta());
    if (i == steps.size() - 1) {
      sum = to_jacobian(addend);
      continue;
    }
    const Jacobian<Field> distinct_sum = add_distinct(sum, addend);
    sum = i < 2 ? complete_addition(sum, addend, distinct_sum) : distinct_sum;
    GRIFFIN_NO_UNROLL
    for (int doubling = 0; doubling < step.doublings; ++doubling) sum = twice(sum);
    if (step.doublings > 0) pace();
  }
  return {sum.x, sum.y, sum.z * common_z};
}

/// k·point for any k, a bit at a time: the slow path.
template <class Field>
GRIFFIN_HOST_DEVICE Jacobian<Field> multiply_any_variable_time(const Affine<Field>& point,
                                                               Uint256 k) {
  Jacobian<Field> sum{};
  GRIFFIN_NO_UNROLL
  for (int bit = 0; bit < kScalarBits; ++bit) {
    sum = twice(sum);
    const bool top_bit = add_to(k, Uint256{k}) != 0;
    if (top_bit) sum = add_any_variable_time(sum, point);
  }
  return sum;
}

}  // namespace griffin::ec
