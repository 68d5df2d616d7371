/// The 16-bit floating-point types on the CPU. Highway 1.0 truncates when it narrows, so the
/// conversions are here, in a form without branches that compilers vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace griffin::core {

enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

namespace float_bits {

inline constexpr std::uint32_t kSign = 0x8000'0000;
inline constexpr std::uint32_t kInfinity = 0x7f80'0000;
/// What separates float32's exponent bias from float16's, in place.
inline constexpr std::uint32_t kRebias = (127 - 15) << 23;
/// The fraction bits that float16 lacks.
inline constexpr int kExtraBits = 13;

constexpr std::uint32_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
constexpr float to_float(std::uint32_t bits) { return std::bit_cast<float>(bits); }

constexpr std::uint32_t select(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = -static_cast<std::uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

/// Shifts right, rounding to the nearest and ties to even.
constexpr std::uint32_t round_off(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

constexpr float widen(float value) { return value; }

constexpr float widen(BFloat16 value) { return to_float(static_cast<std::uint32_t>(value) << 16); }

constexpr float widen(Float16 value) {
  const auto bits = static_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fff;
  const std::uint32_t normal = (magnitude << kExtraBits) + kRebias;
  const std::uint32_t denormal =
      bits_of(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const std::uint32_t finite = select(magnitude < 0x0400, denormal, normal);
  return to_float((bits << 16 & kSign) | select(magnitude < 0x7c00, finite, normal | kInfinity));
}

/// Rounds to the nearest, ties to even.
template <class Element>
constexpr Element narrow(float value);

template <>
constexpr float narrow<float>(float value) {
  return value;
}

template <>
constexpr BFloat16 narrow<BFloat16>(float value) {
  return static_cast<BFloat16>(
      select((bits_of(value) & ~kSign) > kInfinity, 0x7fc0, round_off(bits_of(value), 16)));
}

template <>
constexpr Float16 narrow<Float16>(float value) {
  const std::uint32_t magnitude = bits_of(value) & ~kSign;
  const std::uint32_t normal = round_off(magnitude - kRebias, kExtraBits);
  // The last place of 0.5 is float16's smallest step, so the addition does the rounding.
  const std::uint32_t denormal = bits_of(to_float(magnitude) + 0.5F) - bits_of(0.5F);
  const std::uint32_t finite = select(magnitude < bits_of(0x1p-14F), denormal, normal);
  const std::uint32_t beyond = select(magnitude > kInfinity, 0x7e00, 0x7c00);
  return static_cast<Float16>((bits_of(value) & kSign) >> 16 |
                              select(magnitude < bits_of(0x1p16F), finite, beyond));
}

}  // namespace float_bits

using float_bits::narrow;
using float_bits::widen;

}  // namespace griffin::core
