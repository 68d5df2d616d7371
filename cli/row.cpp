#include "cli/row.h"

#include <algorithm>
#include <array>

#include "cli/hex.h"

namespace griffin::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

constexpr bool is_space(char character) { return character == ' ' || character == '\t'; }

bool decode_exactly(std::string_view digits, std::uint8_t* bytes, std::int64_t size) {
  return std::ssize(digits) == 2 * size &&
         decode_hex(digits.data(), {bytes, static_cast<std::size_t>(size)});
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool is_spreadsheet_error(std::string_view text) {
  constexpr std::array<std::string_view, 9> kErrors{
      "#N/A", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#DIV/0!", "#SPILL!", "#ERROR!"};
  return std::any_of(kErrors.begin(), kErrors.end(),
                     [text](std::string_view error) { return text.starts_with(error); });
}

std::string_view row_of(std::string_view line) {
  // On any line, since files are joined with `cat`.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  const std::size_t mark = line.find('#');
  // Skipping a lost value as a comment would shift every result after it.
  const bool has_comment = mark != std::string_view::npos &&
                           (mark == 0 || is_space(line[mark - 1])) &&
                           !is_spreadsheet_error(line.substr(mark));
  return trim(has_comment ? line.substr(0, mark) : line);
}

std::string_view digits_of(std::string_view field) {
  field = trim(field);
  // The x comes first: a test of the 0 would branch on a key's first digit.
  if (field.size() >= 2 && (field[1] == 'x' || field[1] == 'X') && field[0] == '0') {
    field.remove_prefix(2);
  }
  return field;
}

bool parse_scalar(std::string_view field, std::uint8_t* scalar) {
  return decode_exactly(digits_of(field), scalar, ec::kScalarSize);
}

bool parse_point(std::string_view field, std::uint8_t* point) {
  using enum ec::Format;
  const std::string_view digits = digits_of(field);
  if (decode_exactly(digits, point, point_size(compressed))) {
    return *point == kEvenPrefix || *point == kOddPrefix;
  }
  if (decode_exactly(digits, point, point_size(uncompressed))) return *point == kUncompressedPrefix;
  *point = kEvenPrefix;
  return decode_exactly(digits, point + 1, point_size(xonly));
}

bool parse_row(std::string_view row, Columns columns, std::uint8_t* point, std::uint8_t* scalar) {
  if (!columns.point) return parse_scalar(row, scalar);
  if (!columns.scalar) return parse_point(row, point);
  const std::size_t comma = row.find(',');
  return comma != std::string_view::npos && parse_point(row.substr(0, comma), point) &&
         parse_scalar(row.substr(comma + 1), scalar);
}

}  // namespace griffin::cli
