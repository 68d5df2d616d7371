/// Montgomery's batch inversion in lanes, and the affine additions that it pays for. Each lane has
/// its own chain of products through the packs, and the chains' ends share one inversion.
#pragma once

#include <span>

#include "ec/cpu/lanes/encoding.h"
#include "ec/cpu/lanes/kernels.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

/// What kLanes rows keep between the passes over their batch.
struct Pack {
  Affine<Field> point;
  Factor denominator;
  Factor numerator;  ///< Times the denominators that were put before it.
  Number signed_bits;
  Vector status;
  Mask infinite;      ///< Of the sum.
  Mask was_infinite;  ///< Of the sum before the last addition.
  Mask vertical;      ///< Where the denominator is not the difference of the two x.
};

static_assert(kLanes == kPackRows && sizeof(Pack) == kLanes * kRowBytes);

GRIFFIN_HOST_DEVICE std::span<Pack> packs_in(void* scratch, std::int64_t rows) {
  return {static_cast<Pack*>(scratch), static_cast<std::size_t>(core::ceil_div(rows, kLanes))};
}

/// Put a fraction for each pack, invert, and take the quotients in the opposite order. The next
/// fractions may be put meanwhile. 4M a fraction.
class Divisions {
 public:
  GRIFFIN_HOST_DEVICE Divisions() : product_(one<Field>()) {}

  /// No lane of `denominator` may be zero.
  GRIFFIN_HOST_DEVICE void put(Pack& pack, const Factor& numerator, const Factor& denominator) {
    pack.denominator = denominator;
    pack.numerator = numerator * product_;
    product_ = product_ * denominator;
  }

  GRIFFIN_LANES_FUNCTION void invert() {
    using Words = std::array<std::uint64_t, 4>;
    auto words = std::bit_cast<std::array<LaneWords, 4>>(canonical(product_));
    std::array<Uint256, kLanes> values;
    for (int i = 0; i < kLanes; ++i) {
      values[i] = std::bit_cast<Uint256>(Words{words[0][i], words[1][i], words[2][i], words[3][i]});
    }
    invert_each(values);
    for (int i = 0; i < kLanes; ++i) {
      for (int word = 0; word < 4; ++word) words[word][i] = std::bit_cast<Words>(values[i])[word];
    }
    inverse_ = Field::of(std::bit_cast<Number>(words));
    product_ = one<Field>();
  }

  GRIFFIN_HOST_DEVICE Product take(const Pack& pack) {
    const Product quotient = inverse_ * pack.numerator;
    inverse_ = inverse_ * pack.denominator;
    return quotient;
  }

 private:
  Factor product_;
  Factor inverse_;
};

// An addition has two halves, around the inversion: 5M + 1S. It is the addend that waits in the
// pack, since its limbs are small: those of a running sum would grow with every addition.

GRIFFIN_LANES_FUNCTION void begin_distinct_addition(Pack& pack, const Affine<Field>& sum,
                                                    const Affine<Field>& addend,
                                                    Divisions& divisions) {
  divisions.put(pack, addend.y - sum.y, addend.x - sum.x);
  pack.point = addend;
  pack.vertical = {};
}

/// `sum` is a point of the curve, except where `pack.infinite` is set. So its y is not zero.
GRIFFIN_LANES_FUNCTION void begin_any_addition(Pack& pack, const Affine<Field>& sum,
                                               const Affine<Field>& addend, Divisions& divisions) {
  const Field run = addend.x - sum.x;
  const Field rise = addend.y - sum.y;
  const Mask same_x = is_zero(run);
  const Field xx = value_of(square(Outlined{sum.x}).factor);
  divisions.put(pack, select(same_x, xx + xx + xx, rise),
                select(pack.infinite, one<Field>(), select(same_x, sum.y + sum.y, run)));
  pack.point = addend;
  pack.vertical = same_x;
  pack.was_infinite = pack.infinite;
  pack.infinite = same_x & ~is_zero(rise) & ~pack.was_infinite;
}

/// Where `pack.was_infinite` is set the sum is `pack.point` instead.
GRIFFIN_LANES_FUNCTION Affine<Field> end_addition(const Pack& pack, Divisions& divisions) {
  const Field run = select(pack.vertical, Field{}, value_of(pack.denominator));
  return add_along<Field>(divisions.take(pack), pack.point, pack.point.x + pack.point.x - run);
}

/// Leaves a result in its pack, for `normalize_and_write`.
GRIFFIN_LANES_FUNCTION void put_result(Pack& pack, const Jacobian<Field>& result,
                                       Divisions& divisions) {
  pack.point = {result.x, result.y};
  pack.infinite = is_zero(result.z);
  divisions.put(pack, one<Field>(), select(pack.infinite, one<Field>(), result.z));
}

GRIFFIN_LANES_FUNCTION void normalize_and_write(const Multiplication& job, std::span<Pack> packs,
                                                Divisions& divisions) {
  divisions.invert();
  for (auto i = std::ssize(packs); i-- > 0;) {
    const Pack& pack = packs[i];
    const Affine<Outlined> point =
        to_affine<Outlined>({{pack.point.x}, {pack.point.y}, {}}, {divisions.take(pack)});
    write(job, i, {value_of(point.x.factor), value_of(point.y.factor)}, pack.status, pack.infinite);
  }
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
