/// The grammar of a scalar and of a point.
#pragma once

#include <cstdint>
#include <string_view>

#include "cli/read/options.h"
#include "griffin/ec.h"

namespace griffin::cli {

inline constexpr std::size_t kScalarDigits = 2 * ec::kScalarSize;

/// A point is held in SEC 1 form in this many bytes, and its first byte tells how many are used.
/// An x-only point is held as the compressed point with an even y.
inline constexpr std::int64_t kPointSlot = ec::point_size(ec::Format::uncompressed);

inline constexpr std::uint8_t kEvenPrefix = 2;
inline constexpr std::uint8_t kOddPrefix = 3;
inline constexpr std::uint8_t kUncompressedPrefix = 4;

constexpr ec::Format format_of(const std::uint8_t* point) {
  return *point == kUncompressedPrefix ? ec::Format::uncompressed : ec::Format::compressed;
}

/// Whether a point of a SEC 1 format may start with this byte.
constexpr bool is_prefix_of(ec::Format format, std::uint8_t byte) {
  return format == ec::Format::compressed ? (byte | 1) == kOddPrefix : byte == kUncompressedPrefix;
}

constexpr bool is_ascii(char character) { return (character & 0x80) == 0; }

constexpr bool is_decimal_digit(char character) { return character >= '0' && character <= '9'; }

constexpr bool is_letter(char character) {
  const int lower = character | ('a' - 'A');
  return lower >= 'a' && lower <= 'z';
}

constexpr bool is_alphanumeric(char character) {
  return is_letter(character) || is_decimal_digit(character);
}

constexpr bool is_hex_digit(char character) {
  const int lower = character | ('a' - 'A');
  return is_decimal_digit(character) || (lower >= 'a' && lower <= 'f');
}

/// How many hex digits `text` starts with.
std::size_t count_hex_digits(std::string_view text);

/// Each is false for an empty text.
bool is_hex(std::string_view text);
bool is_decimal(std::string_view text);

/// Without spaces, tabs, no-break spaces or byte-order marks around it.
std::string_view trim(std::string_view text);

/// A cell without the space or single quotes around it, or a spreadsheet's '… or ="…" for text.
std::string_view unwrap(std::string_view cell);

/// The same, and without 0x.
std::string_view digits_of(std::string_view cell);

/// Each returns whether the cell was well formed. `explain.h` says why not.
bool parse_scalar(std::string_view cell, Spelling spelling, std::uint8_t* scalar);
bool parse_point(std::string_view cell, std::uint8_t* point);

/// The same answers, without the values.
bool is_scalar(std::string_view cell, Spelling spelling);
bool is_point(std::string_view cell);

/// Whether a decimal number is what a float leaves of a far longer one: some digits, then zeros.
bool is_rounded(std::string_view digits);

}  // namespace griffin::cli
