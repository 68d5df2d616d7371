#include "cli/read/head.h"

#include "cli/read/values.h"

namespace griffin::cli {
namespace {

bool speaks_of_keys(std::string_view name) { return hint_of(name) != Hint::nothing; }

bool is_short_number(std::string_view cell) {
  return is_decimal(cell) && cell.size() < kShortestSecret;
}

/// A title may have a date such as 2024-01-05 where the rows have their keys.
bool is_lost_value(std::string_view cell) {
  const auto digits = std::ranges::count_if(cell, is_decimal_digit);
  return !is_name(cell) && !(has_only(cell, "0123456789-/.: T") && digits >= 4 &&
                             digits + 2 <= std::ssize(cell) && is_decimal_digit(cell.back()));
}

/// How many of the record's cells over the values pass the test.
int count_over(const HeaderSearch& search, const Record& record, bool (*test)(std::string_view)) {
  return static_cast<int>(std::ranges::count_if(
      search.values, [&](std::size_t column) { return test(record[column]); }));
}

bool could_be_header(const HeaderSearch& search, const Record& record) {
  const bool is_numbered = is_short_number(record[0]) && is_short_number(search.head.row()[0]);
  return !is_numbered && count_over(search, record, is_name) >= search.options.operands();
}

/// `al,revoked` over `bo,KEY` has the shape of a header, and nothing else to show for it. Nor has
/// `user1,oops`, so beside the values a name counts only without digits.
bool shows_header(const HeaderSearch& search, const Record& record) {
  const Record& row = search.head.row();
  return record.any_column([&](std::size_t column) {
    const std::string_view cell = record[column];
    if (std::ranges::count(search.values, column) == 0 &&
        std::ranges::any_of(cell, is_decimal_digit))
      return false;
    return speaks_of_keys(cell) || is_common_name(cell) ||
           (!is_short_value(cell) && is_short_number(row[column]));
  });
}

bool is_lone(const Record* record) { return record == nullptr || record->count_filled() == 1; }

/// A line of one cell may be a title, and any gives way to a later one that plainly names a key.
const Record* find_line_about_keys(const HeaderSearch& search) {
  const Record* telling = nullptr;
  for (const Record& line : search.head.above) {
    if (!could_be_header(search, line) || count_over(search, line, speaks_of_keys) == 0) continue;
    if (is_lone(telling) || count_over(search, line, names_only_a_value) > 0) telling = &line;
  }
  return telling;
}

/// Any line after the header is a row, so in doubt the header is the earlier line.
const Record* find_likely_header(const HeaderSearch& search) {
  const Record& row = search.head.row();
  const Record* const telling = find_line_about_keys(search);
  if (!is_lone(telling) || (telling != nullptr && row.cells.size() == 1)) return telling;
  const Record* header = nullptr;
  for (const Record& record : search.head.above) {
    if (is_rule(record.text) && record.text.size() >= kScalarDigits) continue;
    const bool is_as_wide = record.cells.size() == row.cells.size();
    if (is_as_wide && !is_lone(&record) && search.head.underline_of(record)) return &record;
    // Below what could be a row, a line that names no key is likelier a row too.
    if (count_over(search, record, is_as_wide ? is_lost_value : is_short_value) > 0) break;
    if (!could_be_header(search, record) || record.count_filled() < row.count_filled() ||
        (!search.head.sample && !record.any_cell(is_common_name)))
      continue;
    if (record.count_filled() > 1 || search.head.underline_of(record) != nullptr) return &record;
    if (search.head.sample) header = &record;
  }
  return telling != nullptr ? telling : header;
}

}  // namespace

const Record* HeaderSearch::find() const {
  if (head.above.empty() || !options.has_header.value_or(true)) return nullptr;
  const Record* const header = find_likely_header(*this);
  if (options.has_header && header == nullptr) {
    const auto as_wide = std::ranges::find_if(head.above, [&](const Record& record) {
      return record.cells.size() >= head.row().count_filled();
    });
    return as_wide != head.above.end() ? &*as_wide : &head.above.front();
  }
  if (header != nullptr && !options.has_header && header->count_filled() > 1 &&
      head.underline_of(*header) == nullptr && !shows_header(*this, *header))
    throw LayoutError{header->text, kHeaderOrRow};
  return header;
}

const Record* HeaderSearch::find_in_comment() const {
  if (!head.comment) return nullptr;
  const Record& comment = *head.comment;
  // As in "Private keys, one to a row".
  const bool is_remark =
      (comment.cells.size() == 1 || comment.text.find(", ") != std::string_view::npos) &&
      comment.any_cell([](std::string_view cell) {
        return std::ranges::count(cell, ' ') > 1 && !names_only_a_value(cell);
      });
  const bool fits = comment.count_filled() >= head.row().count_filled() &&
                    comment.count_filled() <= head.row().cells.size();
  return fits && !is_remark && could_be_header(*this, comment) ? &comment : nullptr;
}

bool HeaderSearch::could_be_labels(const Record& first, const Record* next) const {
  const auto is_no_label = [](std::string_view cell) {
    return is_hex(cell) ? cell.size() > 4 : !cell.empty() && !is_name(cell);
  };
  const std::string_view key = first[values.back()];
  if (options.has_header || !is_hex(key) || first.any_cell(is_no_label)) return false;
  if (first.cells.size() == 1 && key != "0" && !is_letter(key[0])) return false;
  int number = 0;
  const bool counts_from_zero = is_decimal(key) && !first.any_cell([&](std::string_view cell) {
    return is_decimal(cell) && cell != std::to_string(number++);
  });
  const bool is_one_letter = key.size() == 1 && is_letter(key[0]);
  if (first.cells.size() > 1 && (counts_from_zero || is_one_letter)) return true;
  // Otherwise labels show by being unlike the cells under them.
  return next == nullptr || first.any_column([&](std::size_t column) {
    const std::string_view below = (*next)[column];
    if (std::ranges::count(values, column) > 0)
      return (holds_long_value(below) || is_rule(below)) &&
             (is_scalar(key, options.spelling) || key == "0" || is_one_letter);
    return !first[column].empty() && !below.empty() &&
           is_short_number(first[column]) != is_short_number(below);
  });
}

}  // namespace griffin::cli
