// Why text was refused, in words that show none of it.
#include <fmt/core.h>

#include "cli/messages.h"
#include "cli/read/layout.h"

namespace griffin::cli {
namespace {

/// For a cell that has more than hex digits.
std::string explain_characters(std::string_view digits) {
  const std::size_t good = count_hex_digits(digits);
  if (is_spreadsheet_error(digits))
    return "is a spreadsheet's error mark; start a comment with \"# \"";
  if (const std::string_view base = other_base_of(digits); !base.empty())
    return fmt::format("is in {}; decode it, and write its bytes as hex", base);
  if (is_name(digits))
    return "is text, not digits; if the line is a title or a second header, start it with #";
  if (digits.find_first_of(",;|\t") != digits.npos)
    return "has a separator in it; all rows must be separated alike";
  if (digits.find_first_of("\"'") != digits.npos) return "has a stray quote";
  if (!is_ascii(digits[good])) return "has a character outside ASCII";
  if (digits[good] == ' ') return "has a space in it, or text after it";
  return fmt::format("has a stray character at place {}", good + 1);
}

std::string explain_value(std::string_view cell, const Operand& operand, Fault fault) {
  const std::string_view digits = digits_of(cell);
  const std::string it = fmt::format("the {} ", operand.name);
  if (digits.empty()) return it + "is missing";
  if (fault == Fault::too_large) return it + "is out of range: it is 2^256 or more";
  if (fault == Fault::rounded || is_scientific(digits) ||
      (!is_hex(digits) && has_only(digits, "0123456789.")))
    return it + "was rounded to a number, as spreadsheets and floats do; export it as text";
  if (!is_hex(digits)) return it + explain_characters(digits);
  if (operand.spelling == Spelling::dec) return it + "is not a decimal number";
  const std::string size =
      it + fmt::format("has {}, but must have ", counted(digits.size(), "digit"));
  if (operand.kind == Hint::point)
    return size + "66 that start with 02 or 03, 130 that start with 04, or 64";
  const char* hint =
      digits.size() >= 70 && could_be_key(cell) ? "; if it is decimal, say --input-format dec" : "";
  if (digits.size() < kScalarDigits)
    hint = "; it may be cut off. If it is whole, say with --input-format if it is hex or decimal";
  return size + (operand.spelling == Spelling::hex ? "at most" : "exactly") + " 64 in hex" + hint;
}

}  // namespace

std::string explain_point(std::string_view cell) {
  return explain_value(cell, {Hint::point, "point"}, Fault::malformed);
}

std::string Layout::name_column(std::size_t column) const {
  const std::string name = column < safe_names.size() ? safe_names[column] : "";
  return fmt::format("column {}{}", column + 1, name.empty() ? "" : " (\"" + name + "\")");
}

std::string Layout::explain_row(const Record& record, Fault fault) const {
  const std::size_t columns = record.cells.size();
  if (has_control_characters(record.text))
    return "the line holds control characters or binary data, or is UTF-32, or UTF-16 in a file "
           "that starts otherwise; save text as UTF-8";
  // A spreadsheet pads a title with separators, to the width of the rows.
  if (header.empty() && columns > 1 && record.count_filled() == 1 && is_name(record[0]))
    return fmt::format("the {} is missing; if the line is a title, start it with #",
                       values.back().name);
  if (columns == 1 && operands() == 2)
    return "the row has one column, but must be point,scalar without --scalar-file or --point";
  if (std::max(columns, most_columns) < fewest_columns)
    return fmt::format("the row has no column {}", fewest_columns);
  if (!has_width(record)) {
    return fmt::format("the row has {}, but the {} has {}", counted(columns, "column"),
                       header.empty() ? "first row" : "header", most_columns);
  }
  const Operand& blamed = values.front().fits(record[point()]) ? values.back() : values.front();
  return explain_value(record[blamed.column], blamed, fault);
}

std::string Layout::explain_rivals(const Columns& columns) const {
  constexpr std::size_t kMostNamed = 8;
  const std::size_t named = std::min(columns.size(), kMostNamed);
  std::string list;
  for (std::size_t i = 0; i < named; ++i)
    list += (i == 0 ? "" : i + 1 == named ? " and " : ", ") + name_column(columns[i]);
  return fmt::format("{} could {} be the {}; choose with {}", list, named == 2 ? "both" : "each",
                     operands() == 2 ? "point or the scalar" : values.back().name,
                     column_options());
}

}  // namespace griffin::cli
