/// Big numbers by GMP, which shares nothing with the code under test.
#pragma once

#include <gmpxx.h>

#include <cstdint>
#include <vector>

namespace griffin::test {

using Number = mpz_class;
using Bytes = std::vector<std::uint8_t>;

inline const Number kP("0xfffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc2f");
inline const Number kN("0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141");
inline const Number kLambda("0x5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72");

inline Number power_of_two(int exponent) { return Number(1) << exponent; }

/// The residue in [0, modulus).
Number mod(const Number& value, const Number& modulus);

/// 32 big-endian bytes for each value.
Bytes to_bytes(const std::vector<Number>& values);

/// Seeded, and uniform below 2^256.
std::vector<Number> random_numbers(int count, int seed);

/// Seeded, and below 2^256, in long runs of ones and zeros.
std::vector<Number> streaky_numbers(int count, int seed);

/// Boundary values below 2^256, valid and not, that every way of multiplying must get right.
std::vector<Number> hard_scalars();

/// Scalars whose digits are extreme when a table has that window.
std::vector<Number> hard_scalars_for_window(int window);

/// The k for which the top window's entry equals the sum of all the others.
Number top_doubling_scalar(int window);

template <class T>
std::vector<T> operator+(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace griffin::test
