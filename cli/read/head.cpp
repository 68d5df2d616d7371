#include "cli/read/head.h"

#include <charconv>
#include <tuple>

#include "cli/read/values.h"

namespace griffin::cli {
namespace {

using Form = Record::Form;

/// With no valid row among so many, the layout is taken from a damaged one.
constexpr std::size_t kMostRecords = 1000;

/// In order of preference: a cell is likelier to hold a comma than a tab.
constexpr std::string_view kSeparators{"\n\t;,|"};
static_assert(kSeparators.front() == kNoSeparator);

struct Attempt {
  Head head;
  bool is_valid = false;    ///< The sample.
  bool is_over = false;     ///< More text would change nothing.
  bool is_stuck = false;    ///< In a quoted cell.
  std::size_t reached = 0;  ///< The start of the sample, or else of what was not looked at.
  std::size_t end = 0;      ///< Of what was looked at.
};

/// How many of a row's operands have a cell that is valid or, if `is_lenient`, nearly so.
int count_operands(const Record& record, const ReadOptions& options, bool is_lenient = false) {
  const auto fits = [&](std::size_t column, bool is_of_points) {
    const std::optional<std::string>& option =
        is_of_points ? options.point_column : options.scalar_column;
    const std::string_view cell = record[column];
    if (option && position_in(*option).value_or(column) != column) return false;
    if (is_of_points)
      return options.has_point && (is_lenient ? could_be_point(cell) : is_point(cell));
    return options.has_scalar &&
           (is_scalar(cell, options.spelling) || (is_lenient && could_be_key(cell)));
  };
  const auto points = record.columns_where([&](std::size_t column) { return fits(column, true); });
  const auto scalars =
      record.columns_where([&](std::size_t column) { return fits(column, false); });
  return points.size() == 1 && points == scalars ? 1 : int{!points.empty()} + int{!scalars.empty()};
}

/// Whether a cell starts with a word and goes on, as a title with an address or a URL does.
bool is_prose(std::string_view cell) {
  const std::string_view word = cell.substr(0, cell.find_first_of(" :"));
  return word.size() < cell.size() && !word.empty() && std::ranges::all_of(word, is_letter) &&
         !is_hex(word) && !holds_key_digits(cell);
}

bool is_damaged_row(const Record& record, bool may_be_short) {
  const auto is_long = [](std::string_view cell) {
    return (holds_long_value(cell) && !is_prose(cell)) || could_be_key(cell);
  };
  return record.form == Form::too_long || has_control_characters(record.text) ||
         record.any_cell(is_long) ||
         (may_be_short && record.cells.size() == 1 && is_short_value(record[0]));
}

/// Goes down the text to its first valid row, with one separator.
class Scanner {
 public:
  Scanner(char separator, std::size_t start, const ReadOptions& options)
      : options_(options), names_(wanted_names(options)), attempt_{{separator, start}} {}

  Attempt scan(std::string_view lines, bool is_complete) {
    Record record;
    std::size_t position = head_.start;
    for (std::size_t records = 0; position < lines.size() && !attempt_.is_over;) {
      record.read(lines.substr(position), head_.separator, is_complete);
      attempt_.is_stuck = record.form == Form::unfinished;
      if (attempt_.is_stuck) break;
      if (!passes_over(record, position))
        attempt_.is_over = take(record, position) || ++records == kMostRecords;
      position += record.size;
    }
    attempt_.end = position;
    attempt_.is_over = attempt_.is_over || is_complete;
    if (head_.sample) return attempt_;
    attempt_.reached = attempt_.is_over ? lines.size() : position;
    // Every ID may start with #. With a layout, such rows are counted like any others in comments.
    if (is_complete && position == lines.size()) head_.sample = commented_row_;
    return attempt_;
  }

 private:
  [[nodiscard]] bool is_valid(const Record& record) const {
    return count_operands(record, options_) == options_.operands();
  }

  /// Whether it is blank or a comment. A header or a row under one may start with # too.
  bool passes_over(Record& record, std::size_t position) {
    if (!record.is_ignored()) return false;
    if (record.form == Form::comment) {
      record.split_comment(head_.separator);
      const bool has_columns = record.cells.size() > 1;
      const bool is_header = awaits_names_ ? has_all_names(record, names_)
                                           : record[0] == "#" && !holds_long_value(record.text) &&
                                                 record.any_cell(names_only_a_value);
      if (has_columns && (is_header || (head_.has_as_wide(record) && is_valid(record))))
        return false;
      if (head_.sample) return true;
      is_at_top_ = is_at_top_ && !has_columns && !record.is_overflow_mark();
      std::string_view& first = head_.comment.emplace(record).cells.front().text;
      first = trim(first.substr(std::min(first.find_first_not_of('#'), first.size())));
      if (!commented_row_ && has_columns && is_valid(*head_.comment))
        commented_row_ = head_.comment;
    }
    if (is_at_top_ && head_.comment) head_.start = position + record.size;
    return true;
  }

  /// Returns whether the search is over.
  bool take(const Record& record, std::size_t position) {
    const bool is_told =
        options_.has_header.value_or(false) && names_.empty() &&
        (head_.above.empty() || (!head_.has_as_wide(record) && !holds_long_value(record.text)));
    const bool is_header = record.form != Form::too_long &&
                           (is_told || (awaits_names_ && has_all_names(record, names_)));
    const bool is_damaged = !is_header && is_damaged_row(record, !awaits_names_);
    attempt_.is_valid = !is_header && (is_damaged || !awaits_names_) && is_valid(record);
    awaits_names_ = awaits_names_ && !is_header;
    is_at_top_ = false;
    if (attempt_.is_valid || (is_damaged && !head_.sample)) {
      head_.sample = record;
      attempt_.reached = position;
    } else if (!head_.sample) {
      head_.above.push_back(record);
    }
    // A damaged row that stops the run needs no better sample after it.
    return attempt_.is_valid ||
           (is_damaged && (!options_.marks_invalid || record.form == Form::too_long));
  }

  const ReadOptions& options_;
  std::vector<std::string> names_;
  Attempt attempt_;
  Head& head_ = attempt_.head;
  std::optional<Record> commented_row_;  ///< The first comment that would be a valid row.
  bool awaits_names_ = !names_.empty();
  bool is_at_top_ = true;  ///< Only remarks and blank lines have been seen.
};

/// Lower is better.
auto rank(const Attempt& attempt, const ReadOptions& options) {
  const Head& head = attempt.head;
  const Record none;
  const Record& row = head.sample ? *head.sample : head.above.empty() ? none : head.above.back();
  const std::vector<std::string> names = wanted_names(options);
  const bool has_names = std::ranges::any_of(
      head.above, [&](const Record& record) { return has_all_names(record, names); });
  const int likely = count_operands(row, options, /*is_lenient=*/true);
  const std::size_t kept = options.kept_column ? position_in(*options.kept_column).value_or(0) : 0;
  return std::tuple(options.marks_invalid && !attempt.is_valid, attempt.reached, !has_names,
                    -count_operands(row, options), -likely, kept >= row.cells.size(),
                    row.cells.size() < 2 || !head.has_as_wide(row),
                    likely > 0 ? 0 : -std::ssize(row.cells));
}

/// Any sentence has spaces, so they separate columns only where nothing else does, and only
/// around a long value.
std::optional<Head> try_spaces(std::string_view lines, std::size_t start,
                               const ReadOptions& options) {
  const bool has_lone_key = !options.has_point && !options.scalar_column && !options.kept_column;
  for (const char separator : {kAmongWords, ' '}) {
    Attempt attempt = Scanner(separator, start, options).scan(lines, /*is_complete=*/true);
    if (attempt.is_valid && holds_key_digits(attempt.head.sample->text) &&
        (separator == ' ' || (has_lone_key && attempt.head.sample->cells.size() == 1)))
      return std::move(attempt.head);
  }
  return std::nullopt;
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
  const std::size_t mark = first.text.find("sep=") + 4;
  const bool has_sep_line =
      first[0].starts_with("sep=") && first[0].size() <= 5 && first.text.size() > mark;
  if (!has_sep_line) start = 0;
  const std::string_view separators = options.delimiter ? std::string_view(&*options.delimiter, 1)
                                      : has_sep_line    ? first.text.substr(mark, 1)
                                                        : kSeparators;
  std::vector<Attempt> attempts;
  for (const char separator : separators)
    attempts.push_back(Scanner(separator, start, options).scan(lines, is_complete));
  std::ranges::stable_sort(attempts, {}, [&](const Attempt& one) { return rank(one, options); });

  Attempt& best = attempts.front();
  const bool may_be_beaten = std::ranges::any_of(attempts, [&](const Attempt& other) {
    return !other.is_over &&
           (other.is_stuck || !best.head.sample || (options.marks_invalid && !best.is_valid));
  });
  if (!best.is_over || may_be_beaten) return std::nullopt;
  if (best.head.separator == kNoSeparator && !best.is_valid)
    return try_spaces(lines.substr(0, best.end), start, options).value_or(std::move(best.head));
  // Short values turn up by chance, as the 1 does in `1,5;153`.
  if (options.spelling != Spelling::hex64 && best.is_valid && best.head.separator != kNoSeparator &&
      attempts.size() > 1 && rank(best, options) == rank(attempts[1], options)) {
    throw LayoutError{best.head.sample->text,
                      "the columns could be separated in two ways; say how with --delimiter"};
  }
  return std::move(best.head);
}

std::optional<std::size_t> position_in(const std::string& option) {
  std::uint16_t position = 0;
  if (is_decimal(option)) std::from_chars(option.data(), option.data() + option.size(), position);
  return position > 0 ? std::optional<std::size_t>(position - 1) : std::nullopt;
}

std::vector<std::string> wanted_names(const ReadOptions& options) {
  std::vector<std::string> names;
  for (const auto* option : {&options.point_column, &options.scalar_column, &options.kept_column})
    if (*option && !position_in(**option)) names.push_back(**option);
  return names;
}

std::vector<std::size_t> columns_named(const Record& header, std::string_view name) {
  return header.columns_where([&](std::size_t column) {
    const std::string_view cell = unwrap(header[column]);
    return std::ranges::equal(cell, trim(name), {}, to_lower, to_lower) && !holds_long_value(cell);
  });
}

bool has_all_names(const Record& header, const std::vector<std::string>& names) {
  return !names.empty() && std::ranges::none_of(names, [&](const std::string& name) {
    return columns_named(header, name).empty();
  });
}

}  // namespace griffin::cli
