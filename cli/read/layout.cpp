#include "cli/read/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/read/explain.h"
#include "cli/read/head.h"
#include "cli/read/looks.h"
#include "cli/read/values.h"

namespace griffin::cli {
namespace {

std::string without_digits(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, is_decimal_digit);
  return rest;
}

/// As `user1,oops` is like `user2,KEY`, though either cell could be a name.
bool is_numbered_alike(const Record& record, const Record& row, const Layout& layout) {
  for (std::size_t column = 0; column < record.cells.size(); ++column) {
    const std::string_view cell = record[column];
    if (layout.holds_value(column) || row[column].empty() || holds_long_value(row[column]))
      continue;
    if (without_digits(cell) != cell && without_digits(cell) == without_digits(row[column]))
      return true;
  }
  return false;
}

/// Whether the header has more to say for `column` as the scalar's than for `chosen`.
bool is_better_named(const Record& header, const Record& row, std::size_t column,
                     std::size_t chosen) {
  const Hint hint = hint_of(header[column]);
  const bool holds_words = is_name(row[column]);
  if (hint_of(header[chosen]) != Hint::nothing) {
    return hint == Hint::scalar && hint_of(header[chosen]) == Hint::either && !holds_words;
  }
  const bool is_plain_key = lower_case(header[column]) == "key" && !holds_words;
  return hint == Hint::scalar || is_plain_key;
}

bool speaks_of_keys(std::string_view name) { return hint_of(name) != Hint::nothing; }

/// Whether a comment reads as words about the rows, as "Private keys, one to a row" does.
bool is_remark(const Record& comment) {
  const auto is_phrase = [](const Cell& cell) {
    return std::count(cell.text.begin(), cell.text.end(), ' ') > 1 &&
           !names_only_a_value(cell.text);
  };
  return (comment.cells.size() == 1 || comment.text.find(", ") != std::string_view::npos) &&
         std::any_of(comment.cells.begin(), comment.cells.end(), is_phrase);
}

bool is_lost_value(std::string_view cell) { return !is_name(cell) && !is_date(cell); }

/// PowerShell draws one under the header of a table.
bool is_underline(const Record& record) {
  return record.text.find("---") != std::string_view::npos &&
         record.text.find_first_not_of("- \t,;") == std::string_view::npos;
}

std::size_t count_filled(const Record& record) {
  std::size_t columns = record.cells.size();
  while (columns > 0 && record[columns - 1].empty()) --columns;
  return columns;
}

class Finder {
 public:
  Finder(std::string_view lines, const Head& head, const ReadOptions& options)
      : lines_(lines),
        head_(head),
        options_(options),
        row_(head.sample ? *head.sample : head.above.back()) {}

  Layout find() {
    layout_.separator = head_.separator;
    layout_.row_size = row_.size;
    const std::vector<std::string> names = wanted_names(options_);
    if (!names.empty()) adopt_header(find_header_with(names));
    if (options_.point_column) layout_.point = Choice{resolve(*options_.point_column)};
    if (options_.scalar_column) layout_.scalar = Choice{resolve(*options_.scalar_column)};
    if (options_.kept_column) layout_.kept = resolve(*options_.kept_column);
    if (layout_.point && layout_.scalar && layout_.point->column == layout_.scalar->column) {
      fail(row_, "--point-column and --scalar-column are both " +
                     layout_.name_column(layout_.point->column));
    }

    const std::vector<std::size_t> candidates = guess_columns();
    if (header_ == nullptr) adopt_header(find_header());
    if (header_ == nullptr) adopt_names(find_names_in_comment());
    if (candidates.size() > open_choices_)
      fail(row_, explain_rivals(candidates, layout_, options_));
    if (names_ != nullptr && head_.sample) check_names();
    check_short_guess();
    check_kept();
    measure();
    return layout_;
  }

 private:
  [[nodiscard]] std::size_t position_of(const Record& record) const {
    return record.text.data() - lines_.data();
  }

  [[noreturn]] void fail(const Record& record, std::string cause) const {
    throw LayoutError{position_of(record), std::move(cause)};
  }

  void adopt_header(const Record* header) {
    header_ = header;
    adopt_names(header);
  }

  void adopt_names(const Record* names) {
    names_ = names;
    if (names == nullptr) return;
    for (const Cell& cell : names->cells) {
      layout_.names.emplace_back(is_safe_to_show(cell.text) ? cell.text : "");
    }
  }

  const Record* find_header_with(const std::vector<std::string>& names) {
    for (const Record& record : head_.above) {
      if (has_all_names(record, names)) return &record;
    }
    if (head_.above.empty()) {
      fail(row_, fmt::format("there is no header, so no column is named \"{}\"; give its position",
                             names.front()));
    }
    adopt_header(&head_.above.back());
    const auto absent = std::find_if(names.begin(), names.end(), [&](const std::string& name) {
      return columns_named(*header_, name).empty();
    });
    std::string present;
    for (const std::string& name : layout_.names) {
      if (!name.empty())
        present += fmt::format("{}\"{}\"", present.empty() ? "; the header has " : ", ", name);
    }
    fail(*header_, fmt::format("no column is named \"{}\"{}", *absent, present));
  }

  [[nodiscard]] std::size_t resolve(const std::string& option) const {
    if (const std::optional<std::size_t> position = position_in(option)) return *position;
    const std::vector<std::size_t> columns = columns_named(*header_, option);
    if (columns.size() > 1) {
      fail(*header_, fmt::format("columns {} and {} are both named \"{}\"; give a position",
                                 columns[0] + 1, columns[1] + 1, option));
    }
    return columns.front();
  }

  /// The columns of the first row that could hold an operand that the user has not placed.
  template <class Test>
  [[nodiscard]] std::vector<std::size_t> free_columns(Test test) const {
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < row_.cells.size(); ++column) {
      if (!layout_.holds_value(column) && test(column)) columns.push_back(column);
    }
    return columns;
  }

  /// Returns the columns that could be what was left open. Too many of them are an error.
  std::vector<std::size_t> guess_columns() {
    const bool seeks_point = options_.has_point && !layout_.point;
    const bool seeks_scalar = options_.has_scalar && !layout_.scalar;
    open_choices_ = (seeks_point ? 1 : 0) + (seeks_scalar ? 1 : 0);
    std::vector<std::size_t> candidates = free_columns([&](std::size_t column) {
      const std::string_view cell = row_[column];
      return (seeks_point && is_nearly_point(cell)) ||
             (seeks_scalar && (is_scalar(cell, options_.spelling) || is_nearly_scalar(cell) ||
                               is_key_in_other_spelling(cell)));
    });
    const std::vector<std::size_t> columns =
        candidates.size() >= open_choices_ ? candidates : make_do(candidates);
    if (seeks_point) layout_.point = Choice{columns.front(), true};
    if (seeks_scalar) layout_.scalar = Choice{columns[open_choices_ - 1], true};
    return candidates;
  }

  /// The first row will be refused. This only picks the cells to blame.
  [[nodiscard]] std::vector<std::size_t> make_do(std::vector<std::size_t> columns) const {
    const auto add = [&](const std::vector<std::size_t>& more) {
      for (auto column = more.rbegin(); column != more.rend() && columns.size() < open_choices_;
           ++column) {
        if (std::find(columns.begin(), columns.end(), *column) == columns.end())
          columns.push_back(*column);
      }
    };
    for (const Hint hint : {Hint::scalar, Hint::either, Hint::point}) {
      add(free_columns([&](std::size_t column) {
        return std::any_of(head_.above.begin(), head_.above.end(),
                           [&](const Record& record) { return hint_of(record[column]) == hint; });
      }));
    }
    add(free_columns([&](std::size_t column) { return holds_long_value(row_[column]); }));
    add(free_columns([](std::size_t /*column*/) { return true; }));
    for (std::size_t column = row_.cells.size(); columns.size() < open_choices_; ++column) {
      if (!layout_.holds_value(column)) columns.push_back(column);
    }
    std::sort(columns.begin(), columns.end());
    return columns;
  }

  /// How many of the record's cells over the operands pass the test.
  template <class Test>
  [[nodiscard]] int count_operands(const Record& record, Test test) const {
    return (layout_.point && test(record[layout_.point->column]) ? 1 : 0) +
           (layout_.scalar && test(record[layout_.scalar->column]) ? 1 : 0);
  }

  [[nodiscard]] bool could_be_header(const Record& record) const {
    return count_operands(record, is_name) == options_.operands() &&
           (&record == &row_ || !is_numbered_alike(record, row_, layout_));
  }

  /// Any line after the header is a row, so in doubt the header is the earlier line. But a line of
  /// one cell may be a title, and any line gives way to a later one that plainly names a key.
  [[nodiscard]] const Record* find_header() const {
    const auto is_lone = [](const Record* record) {
      return record == nullptr || count_filled(*record) == 1;
    };
    const Record* telling = nullptr;
    for (const Record& record : head_.above) {
      if (!could_be_header(record) || count_operands(record, speaks_of_keys) == 0) continue;
      if (is_lone(telling) || count_operands(record, names_only_a_value) > 0) telling = &record;
    }
    if (!head_.sample || !is_lone(telling) || (telling != nullptr && row_.cells.size() == 1))
      return telling;

    const Record* header = nullptr;
    for (const Record& record : head_.above) {
      // Below what could be a row, a line that names no key is likelier a row too.
      const bool is_as_wide = record.cells.size() == row_.cells.size();
      if (count_operands(record, is_as_wide ? is_lost_value : is_short_value) > 0) break;
      if (!could_be_header(record) || count_filled(record) < count_filled(row_)) continue;
      if (count_filled(record) > 1) return &record;
      header = &record;
    }
    return telling != nullptr ? telling : header;
  }

  /// numpy.savetxt writes its header as a comment.
  [[nodiscard]] const Record* find_names_in_comment() const {
    const std::optional<Record>& comment = head_.comment;
    const bool fits = comment && count_filled(*comment) >= count_filled(row_) &&
                      count_filled(*comment) <= row_.cells.size();
    return fits && could_be_header(*comment) && !is_remark(*comment) ? &*comment : nullptr;
  }

  /// A guess stands only if the header agrees: the true key's cell may be empty or in base 58.
  void check_names() const {
    const auto check = [&](const std::optional<Choice>& choice, Hint opposite,
                           std::string_view operand) {
      if (!choice || !choice->is_guessed) return;
      const std::string_view name = (*names_)[choice->column];
      if ((hint_of(name) == opposite || names_a_hash(name)) &&
          is_scalar(row_[choice->column], Spelling::hex64)) {
        fail(*names_,
             fmt::format("{} would be read as the {}, but its name says otherwise; {}",
                         layout_.name_column(choice->column), operand, advise_columns(options_)));
      }
    };
    check(layout_.point, Hint::scalar, "point");
    if (layout_.scalar && layout_.scalar->is_guessed) check_better_names();
    check(layout_.scalar, Hint::point, options_.scalar_name);
  }

  void check_better_names() const {
    const std::size_t chosen = layout_.scalar->column;
    std::vector<std::size_t> rivals = free_columns(
        [&](std::size_t column) { return is_better_named(*names_, row_, column, chosen); });
    if (rivals.empty()) return;
    rivals.insert(std::upper_bound(rivals.begin(), rivals.end(), chosen), chosen);
    fail(row_, explain_rivals(rivals, layout_, options_));
  }

  /// If the keys are damaged or in base 58, the only column of numbers is that of the rows' own.
  void check_short_guess() const {
    if (!layout_.scalar || !layout_.scalar->is_guessed) return;
    const std::size_t chosen = layout_.scalar->column;
    const bool is_short =
        is_scalar(row_[chosen], options_.spelling) && !holds_long_value(row_[chosen]);
    const bool has_others = !free_columns([](std::size_t /*column*/) { return true; }).empty();
    if (is_short && has_others && (names_ == nullptr || !speaks_of_keys((*names_)[chosen]))) {
      fail(row_,
           fmt::format("{} could be the {}, or just a number; {}", layout_.name_column(chosen),
                       options_.scalar_name, advise_columns(options_)));
    }
  }

  void check_kept() {
    if (!layout_.kept) return;
    const std::size_t kept = *layout_.kept;
    if (layout_.scalar && layout_.scalar->column == kept) {
      fail(row_, fmt::format("--keep-column would copy {}, which holds the {}",
                             layout_.name_column(kept), options_.scalar_name));
    }
    // With no valid key in its place, the columns may have been given the wrong way round.
    if (!layout_.scalar || is_scalar(row_[layout_.scalar->column], options_.spelling))
      layout_.id_risk = risk_of(row_[kept]);
  }

  void measure() {
    const Record& model = header_ != nullptr ? *header_ : row_;
    layout_.fewest_columns = count_filled(model);
    layout_.most_columns = model.cells.size();
    for (const std::optional<Choice>& choice : {layout_.point, layout_.scalar}) {
      if (choice) layout_.fewest_columns = std::max(layout_.fewest_columns, choice->column + 1);
    }
    if (layout_.kept && *layout_.kept >= model.cells.size()) {
      fail(model, fmt::format("there is no column {} to keep", *layout_.kept + 1));
    }

    layout_.has_header = header_ != nullptr;
    layout_.is_header_in_doubt = header_ != nullptr && wanted_names(options_).empty() &&
                                 count_operands(*header_, speaks_of_keys) == 0;
    layout_.preamble_size = head_.start;
    for (const Record& record : head_.above) {
      // Without a header, only words that stop short of the row's columns make a title.
      const bool is_title = header_ != nullptr ? &record <= header_
                                               : head_.sample && record.cells.size() == 1 &&
                                                     row_.cells.size() > 1 && is_name(record[0]);
      if (!is_title) break;
      layout_.preamble_size = position_of(record) + record.size;
      if (&record != header_) ++layout_.titles;
    }
    if (header_ != nullptr && header_ != &head_.above.back() && is_underline(header_[1])) {
      layout_.has_underline = true;
      layout_.preamble_size = position_of(header_[1]) + header_[1].size;
    }
  }

  std::string_view lines_;
  const Head& head_;
  const ReadOptions& options_;
  const Record& row_;
  const Record* header_ = nullptr;
  const Record* names_ = nullptr;  ///< The header, or a comment that stands for one.
  std::size_t open_choices_ = 0;
  Layout layout_;
};

}  // namespace

std::string Layout::name_column(std::size_t column) const {
  const bool is_named = column < names.size() && !names[column].empty();
  return fmt::format("column {}{}", column + 1, is_named ? " (\"" + names[column] + "\")" : "");
}

std::optional<Layout> find_layout(std::string_view lines, bool is_complete,
                                  const ReadOptions& options) {
  const std::optional<Head> head = find_head(lines, is_complete, options);
  if (!head) return std::nullopt;
  if (!head->sample && head->above.empty()) {
    Layout rowless;
    rowless.preamble_size = lines.size();
    return rowless;
  }
  return Finder(lines, *head, options).find();
}

}  // namespace griffin::cli
