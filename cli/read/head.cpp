#include "cli/read/head.h"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "cli/read/layout.h"
#include "cli/read/looks.h"
#include "cli/read/values.h"

namespace griffin::cli {
namespace {

using Form = Record::Form;

/// With no valid row among so many, the layout is taken from a damaged one.
constexpr std::size_t kMostRecords = 1000;

/// In order of preference: a cell is likelier to hold a comma than a tab.
constexpr std::string_view kSeparators{"\n\t;,"};
static_assert(kSeparators.front() == kNoSeparator);

struct Attempt {
  Head head;
  bool is_valid = false;    ///< The sample.
  bool is_over = false;     ///< More text would change nothing.
  bool is_stuck = false;    ///< In a quoted cell.
  std::size_t reached = 0;  ///< The start of the sample, or else of what was not looked at.
};

/// How many of a row's operands have a cell that passes one of the tests.
template <class PointTest, class ScalarTest>
int count_operands(const Record& record, const ReadOptions& options, PointTest is_a_point,
                   ScalarTest is_a_scalar) {
  int points = 0;
  int scalars = 0;
  int either = 0;
  const auto may_be_in = [](const std::optional<std::string>& option, std::size_t column) {
    return !option || position_in(*option).value_or(column) == column;
  };
  for (std::size_t column = 0; column < record.cells.size(); ++column) {
    const std::string_view cell = record[column];
    const bool point =
        options.has_point && may_be_in(options.point_column, column) && is_a_point(cell);
    const bool scalar =
        options.has_scalar && may_be_in(options.scalar_column, column) && is_a_scalar(cell);
    points += point ? 1 : 0;
    scalars += scalar ? 1 : 0;
    either += point || scalar ? 1 : 0;
  }
  return std::min(either, std::min(points, 1) + std::min(scalars, 1));
}

int count_valid(const Record& record, const ReadOptions& options) {
  return count_operands(record, options, is_point,
                        [&](std::string_view cell) { return is_scalar(cell, options.spelling); });
}

bool is_damaged_row(const Record& record, bool may_be_short) {
  return record.form == Form::too_long || has_control_characters(record.text) ||
         std::any_of(record.cells.begin(), record.cells.end(),
                     [](const Cell& cell) {
                       return (holds_long_value(cell.text) && !is_prose(cell.text)) ||
                              is_nearly_scalar(cell.text);
                     }) ||
         (may_be_short && record.cells.size() == 1 && is_short_value(record[0]));
}

/// A header may start with a column named #. Splits the record if it is a comment.
bool is_commented_header(Record& record, char separator, bool awaits_names,
                         const std::vector<std::string>& names) {
  if (record.form != Form::comment || separator == kNoSeparator) return false;
  record.split_comment(separator);
  if (awaits_names) return has_all_names(record, names);
  return record[0] == "#" && record.cells.size() > 1 && !holds_long_value(record.text) &&
         std::any_of(record.cells.begin(), record.cells.end(),
                     [](const Cell& cell) { return names_only_a_value(cell.text); });
}

Record uncommented(Record comment, char separator) {
  comment.split_comment(separator);
  std::string_view& first = comment.cells.front().text;
  first = trim(first.substr(std::min(first.find_first_not_of('#'), first.size())));
  return comment;
}

/// Keeps the last comment above the rows, which may name their columns, and the first that would
/// be a valid row.
void note_comment(const Record& record, const ReadOptions& options, Head& head,
                  std::optional<Record>& commented_row) {
  if (record.form != Form::comment || head.sample) return;
  const Record& comment = head.comment.emplace(uncommented(record, head.separator));
  if (!commented_row && comment.cells.size() > 1 &&
      count_valid(comment, options) == options.operands()) {
    commented_row = comment;
  }
}

Attempt scan(std::string_view lines, bool is_complete, Head head, const ReadOptions& options) {
  const std::vector<std::string> names = wanted_names(options);
  bool awaits_header = !names.empty();
  Attempt attempt{.head = std::move(head), .is_over = is_complete};
  std::size_t position = attempt.head.start;
  Record record;
  std::optional<Record> commented_row;
  for (std::size_t records = 0; position < lines.size(); position += record.size) {
    record.read(lines.substr(position), attempt.head.separator, is_complete);
    attempt.is_stuck = record.form == Form::unfinished;
    if (attempt.is_stuck) break;
    if (record.is_ignored() &&
        !is_commented_header(record, attempt.head.separator, awaits_header, names)) {
      note_comment(record, options, attempt.head, commented_row);
      continue;
    }

    const bool is_header = awaits_header && has_all_names(record, names);
    const bool is_damaged = !is_header && is_damaged_row(record, !awaits_header);
    attempt.is_valid =
        (is_damaged || !awaits_header) && count_valid(record, options) == options.operands();
    awaits_header = awaits_header && !is_header;
    if (attempt.is_valid || (is_damaged && !attempt.head.sample)) {
      attempt.head.sample = record;
      attempt.reached = position;
    } else if (!attempt.head.sample) {
      attempt.head.above.push_back(record);
    }
    // A damaged row that stops the run needs no better sample after it.
    const bool stops = is_damaged && (!options.marks_invalid || record.form == Form::too_long);
    if (attempt.is_valid || stops || ++records == kMostRecords) {
      attempt.is_over = true;
      break;
    }
  }
  if (attempt.head.sample) return attempt;
  attempt.reached = attempt.is_over ? lines.size() : position;
  // Every ID may start with #. With a layout, such rows are counted like any others in comments.
  if (is_complete && position == lines.size()) attempt.head.sample = commented_row;
  return attempt;
}

/// Lower is better.
auto rank(const Attempt& attempt, const ReadOptions& options) {
  const Head& head = attempt.head;
  const Record none;
  const Record& row = head.sample ? *head.sample : head.above.empty() ? none : head.above.back();
  const auto has_above = [&](const auto& test) {
    return std::any_of(head.above.begin(), head.above.end(), test);
  };
  const std::vector<std::string> names = wanted_names(options);
  const bool has_names =
      has_above([&](const Record& record) { return has_all_names(record, names); });
  const bool is_as_wide_above = row.cells.size() > 1 && has_above([&](const Record& record) {
                                  return record.cells.size() == row.cells.size();
                                });
  const int valid = count_valid(row, options);
  const int likely =
      std::max(valid, count_operands(row, options, is_nearly_point, is_nearly_scalar));
  const std::size_t kept = options.kept_column ? position_in(*options.kept_column).value_or(0) : 0;
  return std::tuple(options.marks_invalid && !attempt.is_valid, attempt.reached, !has_names, -valid,
                    -likely, kept >= row.cells.size(), !is_as_wide_above,
                    likely > 0 ? 0 : -std::ssize(row.cells));
}

}  // namespace

std::optional<Head> find_head(std::string_view lines, bool is_complete,
                              const ReadOptions& options) {
  Record first;
  std::size_t start = 0;
  do {
    first.read(lines.substr(start), kNoSeparator, is_complete);
    start += first.size;
  } while (first.is_ignored() && start < lines.size());
  // Excel's line may name a tab, which trimming would take off.
  const std::size_t mark = first.text.find("sep=");
  const bool is_told = mark != std::string_view::npos && first[0].starts_with("sep=") &&
                       first[0].size() <= 5 && first.text.size() > mark + 4;

  std::vector<Attempt> attempts;
  for (const char separator : is_told ? first.text.substr(mark + 4, 1) : kSeparators) {
    attempts.push_back(
        scan(lines, is_complete, {separator, is_told ? start : 0, {}, {}, {}}, options));
  }
  std::stable_sort(attempts.begin(), attempts.end(), [&](const Attempt& a, const Attempt& b) {
    return rank(a, options) < rank(b, options);
  });

  Attempt& best = attempts.front();
  const bool may_be_beaten =
      std::any_of(attempts.begin(), attempts.end(), [&](const Attempt& other) {
        return !other.is_over &&
               (other.is_stuck || !best.head.sample || (options.marks_invalid && !best.is_valid));
      });
  if (!best.is_over || may_be_beaten) return std::nullopt;

  // Short values turn up by chance, as the 1 does in `1,5;153`.
  if (options.spelling != Spelling::hex64 && best.is_valid && best.head.separator != kNoSeparator &&
      attempts.size() > 1 && rank(best, options) == rank(attempts[1], options)) {
    throw LayoutError{
        best.reached,
        "the columns could be separated in two ways; say how in a first line such as sep=;"};
  }
  return std::move(best.head);
}

std::optional<std::size_t> position_in(const std::string& option) {
  std::uint16_t position = 0;
  if (!is_decimal(option)) return std::nullopt;
  std::from_chars(option.data(), option.data() + option.size(), position);
  return position > 0 ? std::optional<std::size_t>(position - 1) : std::nullopt;
}

std::vector<std::string> wanted_names(const ReadOptions& options) {
  std::vector<std::string> names;
  for (const auto* option : {&options.point_column, &options.scalar_column, &options.kept_column}) {
    if (*option && !position_in(**option)) names.push_back(**option);
  }
  return names;
}

std::vector<std::size_t> columns_named(const Record& header, std::string_view name) {
  std::vector<std::size_t> columns;
  name = trim(name);
  for (std::size_t column = 0; column < header.cells.size(); ++column) {
    const std::string_view cell = unwrap(header[column]);
    if (cell.size() == name.size() && !holds_long_value(cell) &&
        lower_case(cell) == lower_case(name)) {
      columns.push_back(column);
    }
  }
  return columns;
}

bool has_all_names(const Record& header, const std::vector<std::string>& names) {
  return !names.empty() && std::none_of(names.begin(), names.end(), [&](const std::string& name) {
    return columns_named(header, name).empty();
  });
}

}  // namespace griffin::cli
