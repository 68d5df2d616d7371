/// The grammar of one line of input.
#pragma once

#include <cstdint>
#include <string_view>

#include "griffin/ec.h"

namespace griffin::cli {

/// What each row holds. With both, the point comes first.
struct Columns {
  bool point = false;
  bool scalar = false;
};

/// A point is held in SEC 1 form in this many bytes, and its first byte tells how many are used.
/// An x-only point is held as the compressed point with an even y.
inline constexpr std::int64_t kPointSlot = ec::point_size(ec::Format::uncompressed);

inline constexpr std::uint8_t kEvenPrefix = 2;
inline constexpr std::uint8_t kOddPrefix = 3;
inline constexpr std::uint8_t kUncompressedPrefix = 4;

constexpr ec::Format format_of(const std::uint8_t* point) {
  return *point == kUncompressedPrefix ? ec::Format::uncompressed : ec::Format::compressed;
}

/// The fewest bytes that a row and its line ending take.
constexpr std::int64_t least_row_size(Columns columns) {
  return (2 * ec::kScalarSize + 1) * (columns.point && columns.scalar ? 2 : 1);
}

std::string_view trim(std::string_view text);

/// The line without its comment and the space around it: empty if it holds no row.
std::string_view row_of(std::string_view line);

/// The digits of a value, without space or 0x.
std::string_view digits_of(std::string_view field);

/// Each returns whether the text was well formed. `explain.h` says why not.
bool parse_scalar(std::string_view field, std::uint8_t* scalar);
bool parse_point(std::string_view field, std::uint8_t* point);
bool parse_row(std::string_view row, Columns columns, std::uint8_t* point, std::uint8_t* scalar);

/// Whether the text is what a spreadsheet leaves in a cell whose formula failed, such as #N/A.
bool is_spreadsheet_error(std::string_view text);

}  // namespace griffin::cli
