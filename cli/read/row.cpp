#include "cli/read/row.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/read/explain.h"
#include "cli/read/looks.h"
#include "cli/read/values.h"

namespace griffin::cli {
namespace {

/// A shorter scalar is no secret, and may well equal its row's number.
constexpr std::size_t kShortestSecret = 20;

bool holds_in_any_case(std::string_view text, std::string_view digits) {
  const auto is_same = [](char a, char b) { return (a | ('a' - 'A')) == (b | ('a' - 'A')); };
  return text.size() >= digits.size() &&
         std::search(text.begin(), text.end(), digits.begin(), digits.end(), is_same) != text.end();
}

}  // namespace

bool has_width_of(const Record& record, const Layout& layout) {
  for (std::size_t column = layout.most_columns; column < record.cells.size(); ++column) {
    if (record[column].starts_with('#')) break;  // A comment.
    if (!record[column].empty()) return false;
  }
  return record.cells.size() >= layout.fewest_columns;
}

bool parse_row(const Record& record, const Layout& layout, Spelling spelling, std::uint8_t* point,
               std::uint8_t* scalar) {
  return has_width_of(record, layout) &&
         (!layout.point || parse_point(record[layout.point->column], point)) &&
         (!layout.scalar || parse_scalar(record[layout.scalar->column], spelling, scalar));
}

std::optional<std::string> find_objection(const Record& record, const Layout& layout,
                                          const ReadOptions& options) {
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
  if (secret.size() < kShortestSecret || !holds_in_any_case(record[*layout.kept], secret))
    return std::nullopt;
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
