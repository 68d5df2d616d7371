/// math/group.h's formulas in lanes. Each long one is compiled once.
#pragma once

#include "ec/cpu/lanes/field.h"
#include "ec/math/group.h"

// Flattening leaves no copy of a shared inline function in this object. The linker could pick such
// a copy for the whole program, with instructions that the processor lacks.
#define GRIFFIN_LANES_FUNCTION [[gnu::noinline, gnu::flatten]] inline

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

GRIFFIN_HOST_DEVICE Affine<Field> select(const Mask& mask, const Affine<Field>& if_set,
                                         const Affine<Field>& if_clear) {
  return {select(mask, if_set.x, if_clear.x), select(mask, if_set.y, if_clear.y)};
}

GRIFFIN_HOST_DEVICE Jacobian<Field> select(const Mask& mask, const Jacobian<Field>& if_set,
                                           const Jacobian<Field>& if_clear) {
  return {select(mask, if_set.x, if_clear.x), select(mask, if_set.y, if_clear.y),
          select(mask, if_set.z, if_clear.z)};
}

GRIFFIN_HOST_DEVICE Mask met_equal_points(const Jacobian<Field>& sum) {
  return is_zero(sum.z) & is_zero(sum.x);
}

GRIFFIN_LANES_FUNCTION void double_in_place(Jacobian<Field>& a) { a = ec::twice(a); }

/// The formulas that double find this one.
GRIFFIN_HOST_DEVICE Jacobian<Field> twice(Jacobian<Field> a) {
  double_in_place(a);
  return a;
}

GRIFFIN_LANES_FUNCTION void add_distinct_to(Jacobian<Field>& sum, const Affine<Field>& addend) {
  sum = add_distinct(sum, addend);
}

GRIFFIN_LANES_FUNCTION void add_any_to(Jacobian<Field>& sum, const Affine<Field>& addend) {
  Jacobian<Field> distinct_sum = sum;
  add_distinct_to(distinct_sum, addend);
  sum = complete_addition(sum, addend, distinct_sum);
}

/// A field whose products are calls, for code that is long and runs once a row.
struct Outlined {
  Factor factor;

  friend Outlined operator*(const Outlined& a, const Outlined& b);
  friend Outlined square(const Outlined& a);
};

GRIFFIN_LANES_FUNCTION Outlined operator*(const Outlined& a, const Outlined& b) {
  return {a.factor * b.factor};
}

GRIFFIN_LANES_FUNCTION Outlined square(const Outlined& a) { return {square(a.factor)}; }

/// The entry at each lane's index.
GRIFFIN_HOST_DEVICE Affine<Field> gather(const TableEntry* entries, const LaneWords& indices) {
  Affine<Field> point;
  GRIFFIN_EACH_PART
  for (int p = 0; p < kParts; ++p) {
    const std::array<Register, 8> w = load_entries(entries, &indices[p * kRegisterLanes]);
    point.x.parts[p] = limbs::from_words({w[0], w[1], w[2], w[3]});
    point.y.parts[p] = limbs::from_words({w[4], w[5], w[6], w[7]});
  }
  return point;
}

GRIFFIN_LANES_FUNCTION void store(const Affine<Field>& point, TableEntry* entries) {
  const Number x = canonical(point.x);
  const Number y = canonical(point.y);
  GRIFFIN_EACH_PART
  for (int p = 0; p < kParts; ++p) {
    store_entries({x[0][p], x[1][p], x[2][p], x[3][p], y[0][p], y[1][p], y[2][p], y[3][p]},
                  entries + p * kRegisterLanes);
  }
}

/// ±(2·index + 1).
struct Digits {
  Vector index;
  Mask negative;
};

/// As `to_digit`, for the window from `first_bit` on.
GRIFFIN_HOST_DEVICE Digits digits_at(const Number& signed_bits, int first_bit, int width) {
  const int word = first_bit / 64;
  const int shift = first_bit % 64;
  Vector bits = signed_bits[word] >> shift;
  if (shift + width > 64) bits = bits | signed_bits[word + 1] << (64 - shift);
  const Mask negative = is_clear(bits, width - 1);
  return {(bits ^ negative) & Vector::all((std::uint64_t{1} << (width - 1)) - 1), negative};
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
