/// k·P in lanes: `multiply_any` of math/variable_base.h, with a digit for each lane. Lanes must
/// all take the same steps, so variable time has nothing to gain, and both modes run this.
#pragma once

#include "core/interrupt.h"
#include "ec/cpu/lanes/batch.h"
#include "ec/math/variable_base.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

using Multiples = LocalMultiples<Field>;

GRIFFIN_LANES_FUNCTION Field store_multiples(const Affine<Field>& point, SignedWindows windows,
                                             Multiples& multiples) {
  return store_odd_multiples(point, windows, multiples);
}

/// Reads every multiple, and masks keep each lane's.
GRIFFIN_LANES_FUNCTION Affine<Field> scan(const Multiples& multiples, int count, Coordinate x,
                                          const Digits& digits) {
  Affine<Field> found{multiples.get(0, x), multiples.get(0, Coordinate::y)};
  for (int i = 1; i < count; ++i) {
    found = select(is_equal(digits.index, i),
                   Affine<Field>{multiples.get(i, x), multiples.get(i, Coordinate::y)}, found);
  }
  return {found.x, negate_if(digits.negative, found.y)};
}

/// By `multiply_any`'s argument, an addition is distinct while two bits or more are still to come.
GRIFFIN_LANES_FUNCTION Jacobian<Field> multiply(const Affine<Field>& point,
                                                const std::array<Number, 2>& halves, int window) {
  const SignedWindows windows{.glv = true, .window = window};
  Multiples multiples;
  const Outlined common_z{store_multiples(point, windows, multiples)};
  const auto addend = [&](int half, int bit) {
    return scan(multiples, windows.multiples(), half == 0 ? Coordinate::x : Coordinate::beta_x,
                digits_at(halves[half], bit, std::min(window, kHalfBits - bit)));
  };
  const int top = (kHalfBits - 1) / window * window;
  Jacobian<Field> sum = to_jacobian(addend(1, top));
  for (int bit = top; bit >= 0; bit -= window) {
    for (int half = bit == top ? 0 : 1; half >= 0; --half) {
      (bit >= 2 ? add_distinct_to : add_any_to)(sum, addend(half, bit));
    }
    for (int i = 0; bit > 0 && i < window; ++i) double_in_place(sum);
  }
  return {sum.x, sum.y, value_of((Outlined{sum.z} * common_z).factor)};
}

GRIFFIN_LANES_FUNCTION void variable_base(const Multiplication& job, int window, void* scratch) {
  const std::span<Pack> packs = packs_in(scratch, job.rows);
  Divisions divisions;
  GivenPoints given;
  for (std::int64_t i = 0; i < std::ssize(packs); ++i) {
    core::check_interrupt();
    const core::Range rows = rows_of(i, job.rows);
    const Decoded& decoded = given.of(job, i);
    packs[i].status =
        select(decoded.valid, status_of_scalars(job.form, load_numbers(job.scalars, 0, rows)),
               all_of(Status::invalid_point));
    const auto halves = std::bit_cast<std::array<Number, 2>>(split_scalars(job.scalars, rows));
    put_result(packs[i], multiply(decoded.point, halves, window), divisions);
  }
  normalize_and_write(job, packs, divisions);
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
