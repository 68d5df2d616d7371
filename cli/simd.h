/// The loops that touch every byte of a text, on the CPU's widest vectors. They use no table and no
/// branch on a digit, so they leak nothing about a secret. What they return is declassified.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/secret.h"

namespace griffin::cli::simd {

/// All that is public about a character: '0' for any hex digit, and otherwise itself.
inline char mask_hex_digit(char character) {
  const auto byte = static_cast<unsigned char>(character);
  const int is_digit = int{byte - 0x30U < 10} | int{(byte | 0x20U) - 0x61U < 6};
  return core::declassified(static_cast<char>(byte ^ ((byte ^ '0') & -is_digit)));
}

/// The same for each character of a text.
void mask_hex_digits(std::string_view text, char* masked);

/// Reads two digits of either case for each of `bytes`, which are at least 32. Returns whether they
/// all were digits.
bool decode_hex(const char* digits, std::span<std::uint8_t> bytes);

/// Reads lines of 64 digits, with or without 0x, for as long as `text` starts with one, and takes
/// them off it. Returns how many there were. It may spoil the rest of `scalars`.
std::int64_t decode_scalar_lines(std::string_view& text, std::span<std::uint8_t> scalars);

/// Writes each value of `size` bytes, which are at least 32, as a line of lower-case digits.
void encode_hex_lines(std::span<const std::uint8_t> values, std::size_t size, char* text);

/// LF, CRLF and CR count as one each.
std::int64_t count_line_endings(std::string_view text);

/// The first CR or LF from `start` on, or else the size of `text`.
std::size_t find_line_ending(std::string_view text, std::size_t start = 0);

}  // namespace griffin::cli::simd
