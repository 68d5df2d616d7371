// A record's cells as a row of a layout.
#include <fmt/core.h>

#include "cli/read/layout.h"

namespace griffin::cli {
namespace {

bool repeats(std::string_view id, std::string_view digits, const Masked& masked) {
  if (digits.size() < kShortestSecret) return false;
  for (std::size_t start = 0; start + digits.size() <= id.size(); ++start) {
    if (is_hex(id.substr(start, digits.size())) &&
        has_at(masked.original(id), start, masked.original(digits), 'a' - 'A'))
      return true;
  }
  return false;
}

}  // namespace

bool Layout::has_width(const Record& record) const {
  for (std::size_t column = most_columns; column < record.cells.size(); ++column) {
    if (record[column].starts_with('#')) break;  // A comment.
    if (!record[column].empty()) return false;
  }
  return record.cells.size() >= fewest_columns;
}

bool Layout::is_well_formed(const Record& record) const {
  return has_width(record) && values.front().fits(record[point()]) &&
         values.back().fits(record[scalar()]);
}

bool Layout::is_furniture(const Record& record) const {
  if (header.empty()) return false;
  const std::string_view line = trim(record.text);
  const bool is_footer = line.starts_with('(') && line.ends_with(')') && line.size() < 32 &&
                         is_decimal(line.substr(1, line.find(' ') - 1));
  const bool is_header = line == header && !holds_long_value(line) &&
                         (!is_header_in_doubt || record.any_cell(is_common_name));
  return is_footer || is_header || (is_framed && is_rule(line));
}

std::optional<std::string> Layout::find_objection(const Record& record, bool is_valid,
                                                  const Masked& masked) const {
  const std::string_view last = record[scalar()];
  if (!is_valid) {
    if (count_guessed() < 2 || !is_point(last) || digits_of(last).size() == kScalarDigits ||
        !is_scalar(record[point()], spelling))
      return std::nullopt;
    return fmt::format("{} holds a point, but the point must come first; otherwise choose with {}",
                       name_column(scalar()), column_options());
  }
  if (trim(record.text) == header && !holds_long_value(header))
    return "the line could be the header again, or a row; give each file as an argument";
  for (std::size_t column = 0; column < most_columns; ++column) {
    for (const Operand& operand : values) {
      if (operand.is_guessed && !holds_value(column) && operand.fits(record[column]))
        return explain_rivals({std::min(operand.column, column), std::max(operand.column, column)});
    }
  }
  if (!kept || !has_scalar || !repeats(record[*kept], digits_of(last), masked)) return std::nullopt;
  return fmt::format("--keep-column would copy {}, which repeats the {}", name_column(*kept),
                     scalar_name);
}

}  // namespace griffin::cli
