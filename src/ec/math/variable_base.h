/// k·P for a point that changes with the row.
///
/// The odd multiples P, 3P, 5P, ... live in the caller's `Multiples`, which has
///     void put(int index, Coordinate which, const Field& value);
///     Field get(int index, Coordinate which) const;
/// and room for `kCoordinates` values at each of `Ladder::multiples()` indices.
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
  std::array<std::array<Field, kCoordinates>, 1 << (kWidestLadderWindow - 1)> values_;
};

/// Stores the x and y of the odd multiples, as Jacobian points with one z, and returns that z.
/// 9M + 3S a multiple, and no inversion.
///
/// Without their z they are affine points of the curve y² = x³ + 7·z^6, where the same formulas
/// hold. A result found there comes back by multiplying its own z by this one.
template <class Field, class Multiples>
GRIFFIN_HOST_DEVICE Field store_odd_multiples(const Affine<Field>& point, Ladder ladder,
                                              Multiples& multiples) {
  constexpr Coordinate kGrowth = Coordinate::beta_x;  // Free until the second pass.
  const Jacobian<Field> doubled = twice(Jacobian<Field>{point.x, point.y, one<Field>()});
  const Field zz = square(doubled.z);
  Affine<Field> stride{doubled.x, doubled.y};
  Affine<Field> odd{point.x * zz, point.y * (zz * doubled.z)};

  // Meloni's addition of two points with the same z. The sum's z is `run` times theirs, and the
  // stride's coordinates for that z fall out on the way.
  const int last = ladder.multiples() - 1;
  GRIFFIN_NO_UNROLL
  for (int i = 0; i < last; ++i) {
    const Field run = odd.x - stride.x;
    const Field rise = odd.y - stride.y;
    multiples.put(i, Coordinate::x, odd.x);
    multiples.put(i, Coordinate::y, odd.y);
    multiples.put(i, kGrowth, run);
    const Field run_squared = square(run);
    const Field scaled_x = odd.x * run_squared;
    stride.x = stride.x * run_squared;
    stride.y = stride.y * (scaled_x - stride.x);
    odd = add_along(rise, stride, stride.x + scaled_x);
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
    if (ladder.glv) multiples.put(i, Coordinate::beta_x, odd.x * Field::from(glv_beta()));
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
GRIFFIN_HOST_DEVICE Jacobian<Field> multiply_distinct(const Affine<Field>& point,
                                                      const Recoding& steps, Multiples& multiples,
                                                      Pace pace = {}) {
  const Field common_z = store_odd_multiples(point, steps.ladder(), multiples);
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
