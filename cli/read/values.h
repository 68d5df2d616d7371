/// The grammar of a scalar and of a point.
#pragma once

#include <algorithm>
#include <string_view>

#include "cli/read/options.h"

namespace griffin::cli {

inline constexpr std::size_t kScalarDigits = 2 * ec::kScalarSize;
inline constexpr std::size_t kCompressedDigits = 2 * ec::point_size(ec::Format::compressed);
inline constexpr std::size_t kUncompressedDigits = 2 * ec::point_size(ec::Format::uncompressed);

/// A run of fewer digits is no secret: it may be a word, a time stamp or a row's number.
inline constexpr std::size_t kShortestSecret = 20;

/// A point is held in SEC 1 form in this many bytes, and its first byte tells how many are used.
/// An x-only point is held as the compressed point with an even y.
inline constexpr std::int64_t kPointSlot = ec::point_size(ec::Format::uncompressed);

inline constexpr std::uint8_t kEvenPrefix = 2;
inline constexpr std::uint8_t kUncompressedPrefix = 4;

constexpr ec::Format format_of(const std::uint8_t* point) {
  return *point == kUncompressedPrefix ? ec::Format::uncompressed : ec::Format::compressed;
}

/// Whether a point of a SEC 1 format may start with this byte.
constexpr bool is_prefix_of(ec::Format format, std::uint8_t byte) {
  return format == ec::Format::compressed ? (byte & ~1) == kEvenPrefix
                                          : byte == kUncompressedPrefix;
}

constexpr bool is_ascii(char c) { return (c & 0x80) == 0; }
constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr char to_lower(char c) { return is_capital(c) ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool is_letter(char c) { return is_capital(c) || (c >= 'a' && c <= 'z'); }
constexpr bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_alphanumeric(char c) { return is_decimal_digit(c) || is_letter(c); }
constexpr bool is_hex_digit(char c) {
  return is_decimal_digit(c) || (is_letter(c) && to_lower(c) <= 'f');
}

/// How many hex digits `text` starts with.
constexpr std::size_t count_hex_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_hex_digit) - text.begin();
}
constexpr bool is_hex(std::string_view text) {
  return !text.empty() && count_hex_digits(text) == text.size();
}
constexpr bool is_decimal(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_decimal_digit);
}

std::string_view trim(std::string_view text);

/// A cell without the space or single quotes around it, or a spreadsheet's '… or ="…" for text.
std::string_view unwrap(std::string_view cell);

/// The same, and without the marks of hex: 0x, PostgreSQL's \x and \\x, or SQL's X'…'.
std::string_view digits_of(std::string_view cell, Spelling spelling = Spelling::hex);

/// Whether a cell has the shape of one.
bool is_scalar(std::string_view cell, Spelling spelling);
bool is_point(std::string_view cell);

// Everything above branches on its text, so it is for masked text. What follows is for secrets:
// only sizes and the answer decide a branch or an address. The caller wipes its stack afterwards.

enum class Fault : std::uint8_t { none, malformed, too_large, rounded };
Fault decode_scalar(std::string_view digits, Spelling spelling, std::uint8_t* scalar);
bool decode_point(std::string_view digits, std::uint8_t* point);  ///< False if it is malformed.

bool is_secret_decimal(std::string_view digits);
bool has_at(std::string_view secret, std::size_t at, std::string_view text, char ignored_bits = 0);

}  // namespace griffin::cli
