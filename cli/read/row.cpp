#include "cli/read/row.h"

#include <fmt/core.h>

namespace griffin::cli {
namespace {

bool repeats(std::string_view id, std::string_view digits, const Masked& masked) {
  if (digits.size() < kShortestSecret || longest_run(id, is_hex_digit) < digits.size())
    return false;
  for (std::size_t start = 0; start + digits.size() <= id.size(); ++start) {
    if (is_hex(id.substr(start, digits.size())) &&
        has_at(masked.original(id), start, masked.original(digits), 'a' - 'A'))
      return true;
  }
  return false;
}

}  // namespace

bool has_width_of(const Record& record, const Layout& layout) {
  for (std::size_t column = layout.most_columns; column < record.cells.size(); ++column) {
    if (record[column].starts_with('#')) break;  // A comment.
    if (!record[column].empty()) return false;
  }
  return record.cells.size() >= layout.fewest_columns;
}

bool is_well_formed(const Record& record, const Layout& layout, Spelling spelling) {
  return has_width_of(record, layout) &&
         (!layout.point || is_point(record[layout.point->column])) &&
         (!layout.scalar || is_scalar(record[layout.scalar->column], spelling));
}

bool is_furniture(const Record& record, const Layout& layout) {
  if (layout.header.empty()) return false;
  const std::string_view line = trim(record.text);
  const bool is_footer = line.starts_with('(') && line.ends_with(')') && line.size() < 32 &&
                         is_decimal(line.substr(1, line.find(' ') - 1));
  const bool is_header = line == layout.header && !holds_long_value(line) &&
                         (!layout.is_header_in_doubt || record.any_cell(is_common_name));
  return is_footer || is_header || (layout.is_framed && is_rule(line));
}

std::optional<std::string> find_objection(const Record& record, bool is_valid, const Masked& masked,
                                          const Layout& layout, const ReadOptions& options) {
  if (!is_valid) {
    const std::string_view second = layout.assumes_order() ? record[layout.scalar->column] : "";
    if (!is_point(second) || digits_of(second).size() == kScalarDigits ||
        !is_scalar(record[layout.point->column], options.spelling))
      return std::nullopt;
    return fmt::format("{} holds a point, but the point must come first; otherwise choose with {}",
                       layout.name_column(layout.scalar->column), options.column_options());
  }
  if (trim(record.text) == layout.header && !holds_long_value(layout.header))
    return "the line could be the header again, or a row; give each file as an argument";
  const bool guessed_point = layout.point && layout.point->is_guessed;
  const bool guessed_scalar = layout.scalar && layout.scalar->is_guessed;
  const std::size_t columns = std::min(record.cells.size(), layout.most_columns);
  for (std::size_t column = 0; column < columns; ++column) {
    if (layout.holds_value(column)) continue;
    const bool rivals_scalar = guessed_scalar && is_scalar(record[column], options.spelling);
    if (rivals_scalar || (guessed_point && is_point(record[column]))) {
      const std::size_t chosen = (rivals_scalar ? layout.scalar : layout.point)->column;
      return explain_rivals({std::min(chosen, column), std::max(chosen, column)}, layout, options);
    }
  }
  if (!layout.kept || !layout.scalar) return std::nullopt;
  const std::string_view secret = digits_of(record[layout.scalar->column]);
  if (!repeats(record[*layout.kept], secret, masked)) return std::nullopt;
  return fmt::format("--keep-column would copy {}, which repeats the {}",
                     layout.name_column(*layout.kept), options.scalar_name);
}

Cell id_of(const Record& record, bool is_valid, const Layout& layout, Spelling spelling) {
  if (*layout.kept >= record.cells.size()) return {};
  const Cell id = record.cells[*layout.kept];
  if (is_valid) return id;
  const bool may_be_key = has_width_of(record, layout)
                              ? risk_of(id.text) > layout.id_risk
                              : risk_of(id.text) != Risk::none || is_scalar(id.text, spelling);
  return may_be_key ? Cell{} : id;
}

}  // namespace griffin::cli
