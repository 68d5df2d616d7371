#include "cli/read/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "cli/messages.h"
#include "cli/read/looks.h"
#include "cli/read/row.h"
#include "cli/read/values.h"

namespace griffin::cli {
namespace {

using Cause = std::optional<std::string>;

bool has_any(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

Cause explain_encoding(std::string_view line) {
  const auto zeros = static_cast<std::size_t>(std::count(line.begin(), line.end(), '\0'));
  if (zeros > 1 && zeros < line.size() && 2 * zeros + 3 >= line.size()) {
    return "the line is UTF-32, or UTF-16 in a file that starts otherwise; save it as UTF-8";
  }
  if (!has_control_characters(line)) return std::nullopt;
  return "the line holds control characters or binary data; packed rows need --input-format bin";
}

Cause explain_width(const Record& record, const Layout& layout, const ReadOptions& options) {
  const std::size_t columns = record.cells.size();
  if (columns == 1 && options.operands() == 2) {
    return "the row has one column, but must be point,scalar unless --scalar-file or --point is "
           "given";
  }
  if (has_width_of(record, layout)) return std::nullopt;
  if (layout.fewest_columns > layout.most_columns && columns < layout.fewest_columns) {
    return fmt::format("the row has no column {}", layout.fewest_columns);
  }
  return fmt::format("the row has {}, but the {} has {}", counted(columns, "column"),
                     layout.has_header ? "header" : "first row", layout.most_columns);
}

Cause explain_characters(std::string_view cell, std::string_view name) {
  const std::string_view digits = digits_of(cell);
  const std::size_t good = count_hex_digits(digits);
  if (digits.empty()) return fmt::format("the {} is missing", name);
  if (good == digits.size()) return std::nullopt;
  if (is_spreadsheet_error(digits)) {
    return "a spreadsheet's error mark stands in place of a value; if it is a comment, put a space "
           "after the #";
  }
  if (is_scientific(digits) || (digits[good] == '.' && is_short_value(digits))) {
    return fmt::format("the {} was rounded to a number, as spreadsheets do; export it as text",
                       name);
  }
  if (is_name(digits)) {
    return fmt::format(
        "the {} is text, not digits; if the line is a title or a second header, start it with #",
        name);
  }
  if (has_any(digits, ",;\t"))
    return "the row has several columns, or another separator than the first row";
  if (has_any(digits, "\"'")) return fmt::format("the {} has a stray quote", name);
  if (!is_ascii(digits[good])) return fmt::format("the {} has a character outside ASCII", name);
  if (digits[good] == ' ') return fmt::format("the {} has a space in it, or text after it", name);
  return fmt::format("digit {} of the {} is not a hex digit", good + 1, name);
}

std::string explain_decimal(std::string_view cell, std::string_view name) {
  const std::string_view digits = unwrap(cell);
  if (is_decimal(digits)) {
    return is_rounded(digits) ? fmt::format(
                                    "the {} ends in so many zeros that it was rounded, as "
                                    "spreadsheets do; export it as text",
                                    name)
                              : fmt::format("the {} is out of range: it is 2^256 or more", name);
  }
  const Cause cause = explain_characters(cell, name);
  return cause && !cause->starts_with("digit")
             ? *cause
             : fmt::format("the {} is not a decimal number", name);
}

std::string explain_scalar(std::string_view cell, const ReadOptions& options) {
  const std::string_view name = options.scalar_name;
  if (options.spelling == Spelling::dec) return explain_decimal(cell, name);
  if (Cause cause = explain_characters(cell, name)) return *cause;
  const std::string_view digits = digits_of(cell);
  std::string_view hint =
      digits.size() < kScalarDigits ? "; it may be cut off. If not, say --input-format hex" : "";
  if (is_decimal(unwrap(cell)) && options.spelling == Spelling::hex64) {
    hint = digits.size() < kScalarDigits
               ? "; it could be hex or decimal, or cut off. Say which with --input-format"
               : "; if it is decimal, say --input-format dec";
  }
  return fmt::format(
      "the {} has {}, but must have {} {} in hex{}", name, counted(digits.size(), "digit"),
      options.spelling == Spelling::hex ? "at most" : "exactly", kScalarDigits, hint);
}

std::string explain_cells(const Record& record, const Layout& layout, const ReadOptions& options) {
  if (Cause cause = explain_encoding(record.text)) return *cause;
  // A decimal comma splits such a number in two.
  if (is_scientific(trim(record.text)))
    return *explain_characters(record.text, options.scalar_name);
  if (Cause cause = explain_width(record, layout, options)) return *cause;
  if (layout.point && !is_point(record[layout.point->column])) {
    return explain_point(record[layout.point->column]);
  }
  const std::size_t column = layout.scalar->column;
  if (layout.point && is_point(record[column]) &&
      digits_of(record[column]).size() > kScalarDigits) {
    return fmt::format("{} holds a point, but the point must come first; otherwise {}",
                       layout.name_column(column), advise_columns(options));
  }
  return explain_scalar(record[column], options);
}

}  // namespace

std::string explain_point(std::string_view cell) {
  const std::string_view digits = digits_of(cell);
  if (Cause cause = explain_characters(cell, "point")) return *cause;
  if (std::ssize(digits) == 2 * point_size(ec::Format::compressed)) {
    return "a point of 66 digits must start with 02 or 03";
  }
  if (std::ssize(digits) == 2 * point_size(ec::Format::uncompressed)) {
    return "a point of 130 digits must start with 04";
  }
  return fmt::format("the point must have 66, 130 or 64 hex digits, but has {}", digits.size());
}

std::string explain_row(const Record& record, const Layout& layout, const ReadOptions& options) {
  const std::string cause = explain_cells(record, layout, options);
  // A spreadsheet pads a title with separators, to the width of the rows.
  const bool may_be_title = !layout.has_header && record.cells.size() > 1 && is_name(record[0]) &&
                            std::all_of(record.cells.begin() + 1, record.cells.end(),
                                        [](const Cell& cell) { return cell.text.empty(); });
  return may_be_title && !cause.ends_with('#') ? cause + "; if the line is a title, start it with #"
                                               : cause;
}

std::string explain_rivals(const std::vector<std::size_t>& columns, const Layout& layout,
                           const ReadOptions& options) {
  constexpr std::size_t kMostNamed = 8;
  const std::size_t named = std::min(columns.size(), kMostNamed);
  std::string list;
  for (std::size_t i = 0; i < named; ++i) {
    list += (i == 0 ? "" : i + 1 == named ? " and " : ", ") + layout.name_column(columns[i]);
  }
  const std::string_view operand = options.operands() == 2 ? "point or the scalar"
                                   : options.has_point     ? "point"
                                                           : options.scalar_name;
  return fmt::format("{} could {} be the {}; {}", list, named == 2 ? "both" : "each", operand,
                     advise_columns(options));
}

std::string advise_columns(const ReadOptions& options) {
  return options.operands() == 2 ? "choose with --point-column and --scalar-column"
                                 : "choose with --column";
}

}  // namespace griffin::cli
