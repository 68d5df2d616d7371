/// A 64-bit word, and a 256-bit number, for each of several rows.
///
/// This folder's headers are compiled on ifma.h if GRIFFIN_IFMA is defined, and else on twin.h,
/// each time in a namespace of that name.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#ifdef GRIFFIN_IFMA
#include "ec/cpu/lanes/ifma.h"
#else
#include "ec/cpu/lanes/twin.h"
#endif

// What is not unrolled is indexed at run time, and so leaves the registers.
#define GRIFFIN_EACH_LIMB _Pragma("GCC unroll 10")

namespace griffin::ec::cpu::lanes::GRIFFIN_LANES {

inline constexpr int kRegisterLanes = sizeof(Register) / sizeof(std::uint64_t);
inline constexpr int kLanes = kParts * kRegisterLanes;

using LaneWords = std::array<std::uint64_t, kLanes>;

GRIFFIN_HOST_DEVICE Register splat(std::uint64_t word) { return Register{} + word; }

GRIFFIN_HOST_DEVICE Register blend(Register mask, Register if_set, Register if_clear) {
  return if_clear ^ (mask & (if_set ^ if_clear));
}

struct Vector {
  std::array<Register, kParts> parts;

  /// Calls `part_at(p)` for each part.
  template <class PartAt>
  GRIFFIN_HOST_DEVICE static Vector of(PartAt part_at) {
    Vector result;
    GRIFFIN_EACH_PART
    for (int p = 0; p < kParts; ++p) result.parts[p] = part_at(p);
    return result;
  }

  GRIFFIN_HOST_DEVICE static Vector all(std::uint64_t word) {
    return of([=](int /*p*/) { return splat(word); });
  }

  GRIFFIN_HOST_DEVICE static Vector from(const LaneWords& words) {
    return std::bit_cast<Vector>(words);
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE LaneWords words() const {
    return std::bit_cast<LaneWords>(*this);
  }

  GRIFFIN_HOST_DEVICE Register operator[](int p) const { return parts[p]; }
};

/// All ones or zero in each lane. It stands where the other fields have a bool.
using Mask = Vector;

GRIFFIN_LANES_OPERATION Vector operator+(const Vector& a, const Vector& b) {
  return Vector::of([&](int p) { return a[p] + b[p]; });
}

GRIFFIN_LANES_OPERATION Vector operator-(const Vector& a, const Vector& b) {
  return Vector::of([&](int p) { return a[p] - b[p]; });
}

GRIFFIN_LANES_OPERATION Vector operator&(const Vector& a, const Vector& b) {
  return Vector::of([&](int p) { return a[p] & b[p]; });
}

GRIFFIN_LANES_OPERATION Vector operator|(const Vector& a, const Vector& b) {
  return Vector::of([&](int p) { return a[p] | b[p]; });
}

GRIFFIN_LANES_OPERATION Vector operator^(const Vector& a, const Vector& b) {
  return Vector::of([&](int p) { return a[p] ^ b[p]; });
}

GRIFFIN_LANES_OPERATION Vector operator~(const Vector& a) {
  return Vector::of([&](int p) { return ~a[p]; });
}

GRIFFIN_LANES_OPERATION Vector operator<<(const Vector& a, int bits) {
  return Vector::of([&](int p) { return a[p] << bits; });
}

GRIFFIN_LANES_OPERATION Vector operator>>(const Vector& a, int bits) {
  return Vector::of([&](int p) { return a[p] >> bits; });
}

GRIFFIN_LANES_OPERATION Mask is_less(const Vector& a, const Vector& b) {
  return Vector::of([&](int p) { return less_mask(a[p], b[p]); });
}

GRIFFIN_HOST_DEVICE Mask is_zero(const Vector& a) { return is_less(a, Vector::all(1)); }

GRIFFIN_HOST_DEVICE Mask is_equal(const Vector& a, std::uint64_t word) {
  return is_zero(a ^ Vector::all(word));
}

GRIFFIN_HOST_DEVICE Mask is_clear(const Vector& a, int bit) {
  return is_zero(a & Vector::all(std::uint64_t{1} << bit));
}

GRIFFIN_LANES_OPERATION Vector select(const Mask& mask, const Vector& if_set,
                                      const Vector& if_clear) {
  return Vector::of([&](int p) { return blend(mask[p], if_set[p], if_clear[p]); });
}

/// Least significant first.
using Number = std::array<Vector, 4>;

GRIFFIN_HOST_DEVICE Number all_of(const Uint256& value) {
  const auto word = [&](int i) {
    return Vector::all(std::uint64_t{value[2 * i + 1]} << 32 | value[2 * i]);
  };
  return {word(0), word(1), word(2), word(3)};
}

/// a -= b, modulo 2^256. Returns where it borrowed.
GRIFFIN_HOST_DEVICE Mask subtract_from(Number& a, const Number& b) {
  Mask borrow{};
  GRIFFIN_EACH_LIMB
  for (int i = 0; i < 4; ++i) {
    const Vector difference = a[i] - b[i];
    const Mask next = is_less(a[i], b[i]) | (borrow & is_zero(difference));
    a[i] = difference + borrow;
    borrow = next;
  }
  return borrow;
}

GRIFFIN_HOST_DEVICE Mask is_less(Number a, const Uint256& b) { return subtract_from(a, all_of(b)); }

GRIFFIN_HOST_DEVICE Mask is_zero(const Number& a) { return is_zero(a[0] | a[1] | a[2] | a[3]); }

}  // namespace griffin::ec::cpu::lanes::GRIFFIN_LANES
