/// The field modulo p in lanes, with the interface of Field64, so that math/group.h's formulas
/// hold.
///
/// Sums and products are left uncarried, and a value is carried only where it becomes a factor.
/// Every operation goes through the parts one after the other: the multiplier works on one while
/// the carries of another ripple.
#pragma once

#include "ec/cpu/lanes/limbs.h"

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

/// Copied limb by limb: a compiler would call memcpy, and first spill every register.
class Parts {
 public:
  Parts() = default;
  GRIFFIN_HOST_DEVICE Parts(const Parts& other) { *this = other; }

  GRIFFIN_HOST_DEVICE Parts& operator=(const Parts& other) {
    GRIFFIN_EACH_PART
    for (int p = 0; p < kParts; ++p) {
      GRIFFIN_EACH_LIMB
      for (int i = 0; i < limbs::kCount; ++i) parts_[p][i] = other[p][i];
    }
    return *this;
  }

  GRIFFIN_HOST_DEVICE limbs::Limbs& operator[](int p) { return parts_[p]; }
  GRIFFIN_HOST_DEVICE const limbs::Limbs& operator[](int p) const { return parts_[p]; }

 private:
  std::array<limbs::Limbs, kParts> parts_;
};

template <class PartAt>
GRIFFIN_HOST_DEVICE Parts each_part(PartAt part_at) {
  Parts parts;
  GRIFFIN_EACH_PART
  for (int p = 0; p < kParts; ++p) parts[p] = part_at(p);
  return parts;
}

template <class LimbAt>
GRIFFIN_HOST_DEVICE Parts each_limb(LimbAt at) {
  return each_part([&](int p) {
    return limbs::Limbs{at(p, 0), at(p, 1), at(p, 2), at(p, 3), at(p, 4)};
  });
}

/// Its limbs are signed, and must stay within ±120·2^52. Those of a product are below 12·2^52, so a
/// sum may have ten of them. The longest in the formulas has five.
struct Field {
  Parts parts;

  GRIFFIN_LANES_OPERATION static Field of(const Number& n) {
    return {each_part([&](int p) {
      return limbs::from_words({n[0][p], n[1][p], n[2][p], n[3][p]});
    })};
  }

  /// The same value in every lane.
  GRIFFIN_HOST_DEVICE static Field from(const Uint256& value) { return of(all_of(value)); }
};

/// A Field with no negative limb, which is a little cheaper to carry.
struct Product : Field {};

/// A carried Field. The compiler carries a value once for all the products in a formula, so this
/// is named only for what waits in memory.
struct Factor {
  Parts parts;

  Factor() = default;

  GRIFFIN_LANES_OPERATION Factor(const Field& a)
      : parts(each_part([&](int p) { return limbs::carried(limbs::made_positive(a.parts[p])); })) {}

  GRIFFIN_LANES_OPERATION Factor(const Product& a)
      : parts(each_part([&](int p) { return limbs::carried(a.parts[p]); })) {}
};

GRIFFIN_LANES_OPERATION Field value_of(const Factor& a) {
  return {each_part([&](int p) { return limbs::masked(a.parts[p]); })};
}

/// The residue in [0, p).
GRIFFIN_LANES_OPERATION Number canonical(const Factor& a) {
  Number number;
  GRIFFIN_EACH_PART
  for (int p = 0; p < kParts; ++p) {
    const limbs::Words words = limbs::canonical(a.parts[p]);
    GRIFFIN_EACH_LIMB
    for (int i = 0; i < 4; ++i) number[i].parts[p] = words[i];
  }
  return number;
}

GRIFFIN_LANES_OPERATION Mask is_zero(const Factor& a) {
  return Vector::of([&](int p) { return limbs::is_zero(a.parts[p]); });
}

GRIFFIN_LANES_OPERATION Field select(const Mask& mask, const Field& if_set, const Field& if_clear) {
  return {each_limb(
      [&](int p, int i) { return blend(mask[p], if_set.parts[p][i], if_clear.parts[p][i]); })};
}

GRIFFIN_LANES_OPERATION Field operator+(const Field& a, const Field& b) {
  return {each_limb([&](int p, int i) { return a.parts[p][i] + b.parts[p][i]; })};
}

GRIFFIN_LANES_OPERATION Field operator-(const Field& a, const Field& b) {
  return {each_limb([&](int p, int i) { return a.parts[p][i] - b.parts[p][i]; })};
}

GRIFFIN_HOST_DEVICE Field operator-(const Field& a) { return Field{} - a; }

GRIFFIN_LANES_OPERATION Field negate_if(const Mask& mask, const Field& a) {
  return {each_limb([&](int p, int i) { return (a.parts[p][i] ^ mask[p]) - mask[p]; })};
}

GRIFFIN_LANES_OPERATION Field half(const Field& a) {
  return {each_part([&](int p) { return limbs::half(a.parts[p]); })};
}

GRIFFIN_LANES_OPERATION Product operator*(const Factor& a, const Factor& b) {
  return {{each_part([&](int p) {
    limbs::Columns sum{};
    limbs::add_product(sum, a.parts[p], b.parts[p]);
    return limbs::folded(sum);
  })}};
}

GRIFFIN_LANES_OPERATION Product square(const Factor& a) {
  return {{each_part([&](int p) { return limbs::folded(limbs::square(a.parts[p])); })}};
}

/// a·b - c·d, under one fold. It counts as two products in a sum.
GRIFFIN_LANES_OPERATION Product difference_of_products(const Factor& a, const Factor& b,
                                                       const Field& c, const Factor& d) {
  const Factor minus_c = -c;
  return {{each_part([&](int p) {
    limbs::Columns sum{};
    limbs::add_product(sum, minus_c.parts[p], d.parts[p]);
    limbs::add_product(sum, a.parts[p], b.parts[p]);
    return limbs::folded(sum);
  })}};
}

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
