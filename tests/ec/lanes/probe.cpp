#include "probe.h"

#include "ec/cpu/lanes/points.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

GRIFFIN_LANES_FUNCTION Field field_of(const ProbePack& rows, SignedLimbs ProbeRow::*member) {
  Field field;
  for (int i = 0; i < limbs::kCount; ++i) {
    LaneWords words;
    for (int lane = 0; lane < kLanes; ++lane) words[lane] = (rows[lane].*member)[i];
    for (int p = 0; p < kParts; ++p) field.parts[p][i] = Vector::from(words)[p];
  }
  return field;
}

GRIFFIN_LANES_FUNCTION void report(ProbePack& rows, Uint256 ProbeRow::*member, const Field& value) {
  std::array<TableEntry, kLanes> entries;
  store({value, value}, entries.data());
  for (int lane = 0; lane < kLanes; ++lane) rows[lane].*member = entries[lane].y;
}

[[gnu::flatten]] void probe(ProbePack& rows) {
  const Field a = field_of(rows, &ProbeRow::a);
  const Field b = field_of(rows, &ProbeRow::b);
  const Field c = field_of(rows, &ProbeRow::c);
  const Field d = field_of(rows, &ProbeRow::d);
  const Mask even = is_clear(Vector::of([&](int p) { return c.parts[p][0]; }), 0);
  const Product product = a * b;
  report(rows, &ProbeRow::same, a);
  report(rows, &ProbeRow::reloaded, Field::of(canonical(product)));
  report(rows, &ProbeRow::negation, -a);
  report(rows, &ProbeRow::half, half(a));
  report(rows, &ProbeRow::square, square(a));
  report(rows, &ProbeRow::sum, half(a) + value_of(b));
  report(rows, &ProbeRow::difference, half(a) - value_of(b));
  report(rows, &ProbeRow::product, product);
  report(rows, &ProbeRow::difference_of_products, difference_of_products(a, b, c, d));
  report(rows, &ProbeRow::selected, select(even, a, b));
  report(rows, &ProbeRow::negated_if, negate_if(even, a));
  for (int i = 0; i < limbs::kCount; ++i) {
    const LaneWords words = Vector::of([&](int p) { return product.parts[p][i]; }).words();
    for (int lane = 0; lane < kLanes; ++lane) {
      rows[lane].product_limbs[i] = static_cast<std::int64_t>(words[lane]);
    }
  }
  const LaneWords zero = is_zero(a).words();
  for (int lane = 0; lane < kLanes; ++lane) rows[lane].is_zero = zero[lane] != 0;
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
