/// The instructions under the lanes, in plain C++ and a lane at a time. Only tests are built on it.
/// It lets any processor check the kernels' logic, and Valgrind their constant time.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "ec/math/windows.h"

#define GRIFFIN_LANES twin
#define GRIFFIN_LANES_OPERATION [[gnu::noinline]] inline
#define GRIFFIN_EACH_PART _Pragma("GCC unroll 1")

namespace griffin::ec::cpu::lanes::twin {

using Register = std::uint64_t;

inline constexpr const char* kName = "IFMA's twin";
inline constexpr int kParts = 16;  ///< The registers of a Vector.

namespace detail {

inline constexpr Register kLow52 = (Register{1} << 52) - 1;

GRIFFIN_HOST_DEVICE unsigned __int128 product(Register a, Register b) {
  return static_cast<unsigned __int128>(a & kLow52) * (b & kLow52);
}

}  // namespace detail

/// Adds the low 52 bits of the product of a's and b's low 52 bits.
GRIFFIN_HOST_DEVICE Register add_low_product(Register sum, Register a, Register b) {
  return sum + (a * b & detail::kLow52);
}

/// Adds its high 52 bits.
GRIFFIN_HOST_DEVICE Register add_high_product(Register sum, Register a, Register b) {
  return sum + static_cast<Register>(detail::product(a, b) >> 52);
}

/// The low word of (high, low) >> kShift.
template <int kShift>
GRIFFIN_HOST_DEVICE Register shift_pair(Register low, Register high) {
  return low >> kShift | high << (64 - kShift);
}

/// Rounded down, in two's complement.
GRIFFIN_HOST_DEVICE Register signed_half(Register a) { return static_cast<std::int64_t>(a) >> 1; }

/// All ones if a < b, or else zero.
GRIFFIN_HOST_DEVICE Register less_mask(Register a, Register b) { return mask_of<Register>(a < b); }

/// `sixteen[index % 16]`, for a secret index.
GRIFFIN_HOST_DEVICE Register pick(const std::uint64_t* sixteen, Register index) {
  Register found = 0;
  for (Register i = 0; i < 16; ++i) found |= sixteen[i] & less_mask((index % 16) ^ i, 1);
  return found;
}

/// The eight words of an entry for each lane.
GRIFFIN_HOST_DEVICE std::array<Register, 8> load_entries(const TableEntry* entries,
                                                         const std::uint64_t* indices) {
  return std::bit_cast<std::array<Register, 8>>(entries[*indices]);
}

/// Stores an entry for each lane, one after the other.
GRIFFIN_HOST_DEVICE void store_entries(const std::array<Register, 8>& words, TableEntry* entries) {
  *entries = std::bit_cast<TableEntry>(words);
}

}  // namespace griffin::ec::cpu::lanes::twin
