#include <array>

#include "cli/messages.h"
#include "cli/read/head.h"

namespace griffin::cli {
namespace {

constexpr std::size_t kSqliteWrapWidth = 60;
constexpr const char* kHeaderOrRow =
    "the line could be a header or a row; say which with --header or --no-header";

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

bool is_lone(const Record* line) { return line == nullptr || line->count_filled() == 1; }

struct HeaderSearch : Head {
  const Columns& candidates;

  /// How many of the line's cells over the values pass the test.
  int count_over(const Record& line, bool (*test)(std::string_view)) const {
    return std::ranges::count_if(candidates,
                                 [&](std::size_t column) { return test(line[column]); });
  }

  [[nodiscard]] bool is_underlined(const Record& line) const {
    return &line != &above.back() && is_rule((&line + 1)->text);
  }

  [[nodiscard]] bool could_be_header(const Record& line) const {
    const bool is_numbered = is_short_number(line[0]) && is_short_number(row[0]);
    return !is_numbered && count_over(line, is_name) >= operands();
  }

  /// `al,revoked` over `bo,KEY` has the shape of a header, and nothing else to show for it. Nor has
  /// `user1,oops`, so beside the values a name counts only without digits.
  [[nodiscard]] bool shows_header(const Record& line) const {
    return line.any_column([&](std::size_t column) {
      const std::string_view cell = line[column];
      if (std::ranges::count(candidates, column) == 0 &&
          std::ranges::any_of(cell, is_decimal_digit))
        return false;
      return speaks_of_keys(cell) || is_common_name(cell) ||
             (!is_short_value(cell) && is_short_number(row[column]));
    });
  }

  /// A line of one cell may be a title, and any gives way to a later one that plainly names a key.
  [[nodiscard]] const Record* find_about_keys() const {
    const Record* telling = nullptr;
    for (const Record& line : above) {
      if (!could_be_header(line) || count_over(line, speaks_of_keys) == 0) continue;
      if (is_lone(telling) || count_over(line, names_only_a_value) > 0) telling = &line;
    }
    return telling;
  }

  /// Any line after the header is a row, so in doubt the header is the earlier line.
  [[nodiscard]] const Record* find_likely() const {
    const Record* const telling = find_about_keys();
    if (!is_lone(telling) || (telling != nullptr && row.cells.size() == 1)) return telling;
    const Record* likely = telling;
    for (const Record& line : above) {
      if (is_rule(line.text) && line.text.size() >= kScalarDigits) continue;
      const bool is_as_wide = line.cells.size() == row.cells.size();
      if (is_as_wide && !is_lone(&line) && is_underlined(line)) return &line;
      // Below what could be a row, a line that names no key is likelier a row too.
      if (count_over(line, is_as_wide ? is_lost_value : is_short_value) > 0) break;
      if (!could_be_header(line) || line.count_filled() < row.count_filled() ||
          (!has_sample && !line.any_cell(is_common_name)))
        continue;
      if (!is_lone(&line) || is_underlined(line)) return &line;
      if (has_sample && telling == nullptr) likely = &line;
    }
    return likely;
  }

  [[nodiscard]] const Record* find() const {
    if (named) return &above[*named];
    if (above.empty() || has_header == false) return nullptr;
    const Record* const likely = find_likely();
    if (!has_header && !is_lone(likely) && !is_underlined(*likely) && !shows_header(*likely))
      throw LayoutError{likely->text, kHeaderOrRow};
    if (likely != nullptr || !has_header) return likely;
    return &*std::ranges::max_element(
        above, {}, [&](const Record& line) { return line.cells.size() >= row.count_filled(); });
  }

  /// numpy.savetxt writes its header as a comment, but "Private keys, one to a row" is a remark.
  [[nodiscard]] bool stands_for_header(const Record& comment) const {
    const bool is_remark =
        (comment.cells.size() == 1 || comment.text.find(", ") != std::string_view::npos) &&
        comment.any_cell([](std::string_view cell) {
          return std::ranges::count(cell, ' ') > 1 && !names_only_a_value(cell);
        });
    return comment.count_filled() >= row.count_filled() &&
           comment.count_filled() <= row.cells.size() && !is_remark && could_be_header(comment);
  }

  void take(const Record* found) {
    const bool has_underline = found != nullptr && is_underlined(*found);
    is_framed = has_underline && found != above.data() && is_rule((found - 1)->text);
    int titles = found != nullptr ? -1 - has_underline - is_framed : 0;
    for (const Record& line : above) {
      // Without a header, only words that stop short of the row's columns make a title.
      const bool is_title = has_sample && !has_header && line.cells.size() == 1 &&
                            row.cells.size() > 1 && is_name(line[0]);
      if (found != nullptr ? &line > found + has_underline : !is_title) break;
      preamble_size = line.text.data() + line.size - lines.data();
      ++titles;
    }
    if (titles > 0) note = "skipped " + counted(titles, "title row");
    if (!stands_for_header(names)) names = {};
    if (found == nullptr) return;
    names = *found;
    header = trim(names.text);
    note += titles > 0 ? " and 1 header row" : "skipped 1 header row";
    if (has_underline) note += " with its underline";
    is_header_in_doubt =
        !has_underline && !named && !has_header &&
        !names.any_cell([](std::string_view name) { return hint_of(name) > Hint::hash; });
  }

  /// Whether a row has the shape of a header of short labels, such as pandas' `0,1`.
  [[nodiscard]] bool could_be_labels(const Record& first) const {
    const std::string_view key = first[candidates.back()];
    return header.empty() && !has_header && is_hex(key) &&
           (first.cells.size() > 1 || key == "0" || is_letter(key[0])) &&
           !first.any_cell([](std::string_view cell) {
             return is_hex(cell) ? cell.size() > 4 : !cell.empty() && !is_name(cell);
           });
  }

  /// Labels count from 0, or are a letter, or are unlike the cells under them.
  [[nodiscard]] bool shows_labels(const Record& first, const Record& next) const {
    const std::string_view key = first[candidates.back()];
    int number = 0;
    const bool counts_from_zero = is_decimal(key) && !first.any_cell([&](std::string_view cell) {
      return is_decimal(cell) && cell != std::to_string(number++);
    });
    const bool is_label = counts_from_zero || (key.size() == 1 && is_letter(key[0]));
    return (is_label && first.cells.size() > 1) || first.any_column([&](std::size_t column) {
      const std::string_view below = next[column];
      if (std::ranges::count(candidates, column) > 0)
        return (holds_long_value(below) || is_rule(below)) &&
               (is_label || key == "0" || is_scalar(key, spelling));
      return !first[column].empty() && !below.empty() &&
             is_short_number(first[column]) != is_short_number(below);
    });
  }

  /// Returns false if it needs more text.
  [[nodiscard]] bool check_first_rows() const {
    std::string_view rest = lines.substr(preamble_size);
    std::array<Record, 2> rows;
    for (Record& record : rows) {
      for (; record.is_ignored() && !rest.empty(); rest.remove_prefix(record.size))
        record.read(rest, separator, is_complete);
    }
    const auto& [first, next] = rows;
    // The pieces of a key that sqlite3 has wrapped would pass for short keys.
    const bool is_cut = longest_run(first.text, is_hex_digit) == kSqliteWrapWidth;
    if (!is_cut && !could_be_labels(first)) return true;
    if (!is_complete && (next.is_ignored() || next.form == Record::Form::unfinished)) return false;
    if (is_cut && !next.is_ignored() && !holds_long_value(next.text))
      throw LayoutError{first.text, "the table wraps its cells, as sqlite3's do; use .mode csv"};
    if (!is_cut && shows_labels(first, next)) throw LayoutError{first.text, kHeaderOrRow};
    return true;
  }
};

}  // namespace

bool find_header(Head& head, const Columns& candidates) {
  HeaderSearch search{head, candidates};
  search.take(search.find());
  head = search;
  return search.check_first_rows();
}

}  // namespace griffin::cli
