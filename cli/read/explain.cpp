#include <fmt/core.h>

#include "cli/messages.h"
#include "cli/read/row.h"

namespace griffin::cli {
namespace {

using Cause = std::optional<std::string>;

Cause explain_encoding(std::string_view line) {
  const auto zeros = static_cast<std::size_t>(std::count(line.begin(), line.end(), '\0'));
  if (zeros > 1 && zeros < line.size() && 2 * zeros + 3 >= line.size())
    return "the line is UTF-32, or UTF-16 in a file that starts otherwise; save it as UTF-8";
  if (!has_control_characters(line)) return std::nullopt;
  return "the line holds control characters or binary data, so the input is no text";
}

Cause explain_width(const Record& record, const Layout& layout, const ReadOptions& options) {
  const std::size_t columns = record.cells.size();
  if (columns == 1 && options.operands() == 2)
    return "the row has one column, but must be point,scalar without --scalar-file or --point";
  if (has_width_of(record, layout)) return std::nullopt;
  if (layout.fewest_columns > layout.most_columns && columns < layout.fewest_columns)
    return fmt::format("the row has no column {}", layout.fewest_columns);
  return fmt::format("the row has {}, but the {} has {}", counted(columns, "column"),
                     layout.header.empty() ? "first row" : "header", layout.most_columns);
}

/// Nothing if the cell has hex digits alone.
Cause explain_characters(std::string_view cell, std::string_view name) {
  const std::string_view digits = digits_of(cell);
  const std::size_t good = count_hex_digits(digits);
  const std::string it = fmt::format("the {} ", name);
  if (digits.empty()) return it + "is missing";
  if (good == digits.size()) return std::nullopt;
  if (is_spreadsheet_error(digits))
    return "a spreadsheet's error mark stands in place of a value; start a comment with \"# \"";
  if (is_scientific(digits) || (digits[good] == '.' && has_only(digits, "0123456789.")))
    return it + "was rounded to a number, as spreadsheets do; export it as text";
  if (const std::string_view base = other_base_of(digits); !base.empty())
    return it + fmt::format("is in {}; decode it, and write its bytes as hex", base);
  if (is_name(digits))
    return it + "is text, not digits; if the line is a title or a second header, start it with #";
  if (digits.find_first_of(",;|\t") != digits.npos)
    return "the row has several columns, or another separator than the first row";
  if (digits.find_first_of("\"'") != digits.npos) return it + "has a stray quote";
  if (!is_ascii(digits[good])) return it + "has a character outside ASCII";
  if (digits[good] == ' ') return it + "has a space in it, or text after it";
  return fmt::format("digit {} of {}is not a hex digit", good + 1, it);
}

std::string explain_scalar(std::string_view cell, Fault fault, const ReadOptions& options) {
  const std::string it = fmt::format("the {} ", options.scalar_name);
  if (fault == Fault::too_large) return it + "is out of range: it is 2^256 or more";
  if (fault == Fault::rounded)
    return it + "was rounded, as spreadsheets and floating point do; export it as text";
  const Cause cause = explain_characters(cell, options.scalar_name);
  if (options.spelling == Spelling::dec && (!cause || cause->starts_with("digit")))
    return it + "is not a decimal number";
  if (cause) return *cause;
  const std::size_t size = digits_of(cell).size();
  const char* hint =
      size >= 70 && could_be_key(cell) ? "; if it is decimal, say --input-format dec" : "";
  if (size < kScalarDigits)
    hint = "; it may be cut off. If it is whole, say with --input-format if it is hex or decimal";
  return it + fmt::format("has {}, but must have {} 64 in hex{}", counted(size, "digit"),
                          options.spelling == Spelling::hex ? "at most" : "exactly", hint);
}

}  // namespace

std::string explain_point(std::string_view cell) {
  const std::string_view digits = digits_of(cell);
  if (Cause cause = explain_characters(cell, "point")) return *cause;
  if (digits.size() == kCompressedDigits) return "a point of 66 digits must start with 02 or 03";
  if (digits.size() == kUncompressedDigits) return "a point of 130 digits must start with 04";
  return fmt::format("the point must have 66, 130 or 64 hex digits, but has {}", digits.size());
}

std::string explain_row(const Record& record, Fault fault, const Layout& layout,
                        const ReadOptions& options) {
  if (Cause cause = explain_encoding(record.text)) return *cause;
  // A decimal comma splits such a number in two.
  if (is_scientific(trim(record.text)))
    return explain_scalar(record.text, Fault::malformed, options);
  // A spreadsheet pads a title with separators, to the width of the rows.
  if (layout.header.empty() && record.cells.size() > 1 && record.count_filled() == 1 &&
      is_name(record[0]))
    return fmt::format("the {} is missing; if the line is a title, start it with #",
                       layout.scalar ? options.scalar_name : "point");
  if (Cause cause = explain_width(record, layout, options)) return *cause;
  if (layout.point && !is_point(record[layout.point->column]))
    return explain_point(record[layout.point->column]);
  return explain_scalar(record[layout.scalar->column], fault, options);
}

std::string explain_rivals(const std::vector<std::size_t>& columns, const Layout& layout,
                           const ReadOptions& options) {
  constexpr std::size_t kMostNamed = 8;
  const std::size_t named = std::min(columns.size(), kMostNamed);
  std::string list;
  for (std::size_t i = 0; i < named; ++i)
    list += (i == 0 ? "" : i + 1 == named ? " and " : ", ") + layout.name_column(columns[i]);
  const std::string_view operand = options.operands() == 2 ? "point or the scalar"
                                   : options.has_point     ? "point"
                                                           : options.scalar_name;
  return fmt::format("{} could {} be the {}; choose with {}", list, named == 2 ? "both" : "each",
                     operand, options.column_options());
}

}  // namespace griffin::cli
