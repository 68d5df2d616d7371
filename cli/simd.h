/// The loops that touch every byte of a text, on the CPU's widest vectors. They use no table and no
/// branch on a digit, so they leak nothing about a secret.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace griffin::cli::simd {

/// Reads two digits of either case for each of `bytes`, which are at least 32. Returns whether they
/// all were digits.
bool decode_hex(const char* digits, std::span<std::uint8_t> bytes);

/// Reads lines of 64 digits, with or without 0x, for as long as `text` starts with one, and takes
/// them off it. Returns how many there were.
std::int64_t decode_scalar_lines(std::string_view& text, std::uint8_t* scalars);

/// Writes each value of `size` bytes, which are at least 32, as a line of lower-case digits.
void encode_hex_lines(std::span<const std::uint8_t> values, std::size_t size, char* text);

/// LF, CRLF and CR count as one each.
std::int64_t count_line_endings(std::string_view text);

/// The first CR or LF from `start` on, or else the size of `text`.
std::size_t find_line_ending(std::string_view text, std::size_t start = 0);

}  // namespace griffin::cli::simd
