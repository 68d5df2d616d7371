#include "cli/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "cli/hex.h"
#include "cli/lines.h"

namespace griffin::cli {
namespace {

using Cause = std::optional<std::string>;

constexpr std::string_view kDecimal = "0123456789";
constexpr std::size_t kScalarDigits = 2 * ec::kScalarSize;

bool has_any(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

bool has_only(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

template <class Test>
bool has_byte(std::string_view text, Test test) {
  return std::any_of(text.begin(), text.end(), [&](unsigned char byte) { return test(byte); });
}

bool looks_like_utf16(std::string_view line) {
  if (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff")) return true;
  const auto zeros = static_cast<std::size_t>(std::count(line.begin(), line.end(), '\0'));
  return zeros > 0 && zeros < line.size() && 2 * zeros + 1 >= line.size();
}

/// Words, and nothing long enough to be a value.
bool looks_like_header(std::string_view row) {
  constexpr std::size_t kLongestNumber = 12;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (count_hex_digits(row.substr(i)) > kLongestNumber) return false;
  }
  const auto digits =
      std::count_if(row.begin(), row.end(), [](char c) { return c >= '0' && c <= '9'; });
  const bool has_words = row.find(' ') != std::string_view::npos || digits <= 1;
  return has_words && has_byte(row, [](int c) { return std::isalpha(c) && !std::isxdigit(c); });
}

Cause explain_encoding(std::string_view line) {
  if (looks_like_utf16(line)) return "the text is UTF-16 or UTF-32; save it as UTF-8";
  if (has_byte(line, [](int c) { return c < ' ' && c != '\t'; })) {
    return "the line holds control characters or binary data, but only hex text is read";
  }
  return std::nullopt;
}

Cause explain_layout(std::string_view row, Columns columns, std::string_view scalar_name) {
  if (is_spreadsheet_error(row)) return "a spreadsheet's error mark stands in place of a value";
  if (looks_like_header(digits_of(row))) {
    return "this is text, not hex; if it is a header or a title, remove it or start it with #";
  }
  const auto commas = std::count(row.begin(), row.end(), ',');
  const bool has_other_separators = has_any(row, ";\t|");
  if (!columns.point || !columns.scalar) {
    if (commas == 0 && !has_other_separators) return std::nullopt;
    return fmt::format("the row has several columns, but must hold only a {}",
                       columns.point ? "point" : scalar_name);
  }
  if (commas == 1) return std::nullopt;
  if (commas > 1)
    return fmt::format("the row has {} columns, but must be point,scalar", commas + 1);
  if (has_other_separators || has_any(row, " ")) {
    return "the row must be point,scalar with a comma between them";
  }
  return "the row has one column, but must be point,scalar unless --scalar-file or --point is "
         "given";
}

Cause explain_characters(std::string_view digits, std::string_view name) {
  const std::size_t good = count_hex_digits(digits);
  if (digits.empty()) return fmt::format("the {} is missing", name);
  if (good == digits.size()) return std::nullopt;
  if (has_any(digits, "\"'")) return fmt::format("the {} has quotes; remove them", name);
  if (has_only(digits, "0123456789.eE+") && has_any(digits, ".+")) {
    return fmt::format("the {} was rounded to a number, as spreadsheets do; export it as text",
                       name);
  }
  if (has_byte(digits, [](int c) { return c > '~'; })) {
    return fmt::format("the {} has a character outside ASCII, such as a no-break space", name);
  }
  if (digits[good] == ' ') return fmt::format("the {} has a space in it, or text after it", name);
  return fmt::format("digit {} of the {} is not a hex digit", good + 1, name);
}

std::string explain_scalar(std::string_view field, std::string_view name) {
  const std::string_view digits = digits_of(field);
  if (Cause cause = explain_characters(digits, name)) return *cause;
  std::string_view hint = digits.size() < kScalarDigits ? "; it may be cut off" : "";
  if (digits.size() == trim(field).size() && has_only(digits, kDecimal)) {
    hint = "; it could be decimal, or cut off";
  }
  return fmt::format("the {} has {} digit{}, but must have exactly {} in hex{}", name,
                     digits.size(), digits.size() == 1 ? "" : "s", kScalarDigits, hint);
}

}  // namespace

std::string explain_point(std::string_view field) {
  const std::string_view digits = digits_of(field);
  if (Cause cause = explain_characters(digits, "point")) return *cause;
  if (std::ssize(digits) == 2 * point_size(ec::Format::compressed)) {
    return "a point of 66 digits must start with 02 or 03";
  }
  if (std::ssize(digits) == 2 * point_size(ec::Format::uncompressed)) {
    return "a point of 130 digits must start with 04";
  }
  return fmt::format("the point must have 66, 130 or 64 hex digits, but has {}", digits.size());
}

std::string explain_line(std::string_view line, Columns columns, std::string_view scalar_name) {
  if (line.size() > kLongestLine) return "the line is longer than 1 MB";
  if (Cause cause = explain_encoding(line)) return *cause;
  const std::string_view row = row_of(line);
  if (Cause cause = explain_layout(row, columns, scalar_name)) return *cause;
  if (!columns.point) return explain_scalar(row, scalar_name);

  const std::size_t comma = row.find(',');
  std::array<std::uint8_t, kPointSlot> point{};
  if (!parse_point(row.substr(0, comma), point.data())) return explain_point(row.substr(0, comma));
  const std::string_view second = row.substr(comma + 1);
  if (parse_point(second, point.data()))
    return "the second column is a point, but must be the scalar";
  return explain_scalar(second, scalar_name);
}

}  // namespace griffin::cli
