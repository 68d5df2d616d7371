#include "cli/read/head.h"

#include <charconv>
#include <tuple>

namespace griffin::cli {
namespace {

using Form = Record::Form;

/// With no valid row among so many, the layout is taken from a damaged one.
constexpr std::size_t kMostRecords = 1000;

/// In order of preference, from kNoSeparator on: a cell is likelier to hold a comma than a tab.
constexpr std::string_view kSeparators{"\n\t;,|"};

/// Whether a cell holds a long value, but is no title that goes on with an address or a URL.
bool is_long_value(std::string_view cell) {
  const std::string_view word = cell.substr(0, cell.find_first_of(" :"));
  const bool is_prose = word.size() < cell.size() && !word.empty() &&
                        std::ranges::all_of(word, is_letter) && !is_hex(word);
  return (is_prose ? holds_key_digits(cell) : holds_long_value(cell)) || could_be_key(cell);
}

/// Goes down the text to its first valid row, with one separator.
struct Scanner : Head {
  bool is_valid = false;            ///< The sample.
  bool is_over = false;             ///< More text would change nothing.
  std::size_t reached = SIZE_MAX;   ///< The start of the sample.
  std::size_t end = preamble_size;  ///< Of what was looked at.
  bool awaits_names = lacks_name({});
  bool is_at_top = true;                  ///< Only remarks and blank lines have been seen.
  std::optional<Record> commented_row{};  ///< The first comment that would be a valid row.

  void scan(char between, std::string_view text, bool is_final) {
    separator = between;
    Record record;
    for (std::size_t records = 0; end < text.size() && !is_over; end += record.size) {
      record.read(text.substr(end), separator, is_final);
      if (record.form == Form::unfinished) return;
      if (!passes_over(record)) is_over = take(record) || ++records == kMostRecords;
    }
    is_over = is_over || is_final;
    // Every ID may start with #. With a layout, such rows are counted like any others in comments.
    if (has_sample || !commented_row || !is_final || end < text.size()) return;
    row = *commented_row;
    has_sample = true;
  }

  /// Lower is better. A scan that is not over ranks as if a valid row came next.
  [[nodiscard]] auto rank() const {
    const int likely = count_operands(row, &Operand::nearly_fits);
    const auto width = std::ssize(row.cells);
    return std::tuple(is_over && marks_invalid && !is_valid, is_over ? reached : end, is_over,
                      !named, -count_operands(row), -likely,
                      position_in(kept_column.value_or("")).value_or(0) >= row.cells.size(),
                      width < 2 || !has_as_wide(row), likely > 0 ? 0 : -width);
  }

  /// How many of the operands have a cell of their own that passes the test.
  [[nodiscard]] int count_operands(const Record& record,
                                   decltype(&Operand::fits) test = &Operand::fits) const {
    int count = 0;
    Columns taken;
    for (const Operand& operand : values) {
      const std::optional<std::size_t> position = position_in(operand.option.value_or(""));
      const Columns columns = record.columns_where([&](std::size_t column) {
        return position.value_or(column) == column && (operand.*test)(record[column]);
      });
      if (columns.size() > 1 || (!columns.empty() && columns != taken)) ++count;
      taken = columns;
    }
    return count;
  }

  [[nodiscard]] bool is_row(const Record& record) const {
    return count_operands(record) == operands();
  }

  [[nodiscard]] bool has_as_wide(const Record& record) const {
    return std::ranges::any_of(
        above, [&](const Record& other) { return other.cells.size() == record.cells.size(); });
  }

  /// Whether an option gives a name that is not in the record.
  [[nodiscard]] bool lacks_name(const Record& record) const {
    for (const auto& option : {point_column, scalar_column, kept_column})
      if (option && !position_in(*option) && columns_named(record, *option).empty()) return true;
    return false;
  }

  /// Whether it is blank or a comment. A header or a row under one may start with # too.
  bool passes_over(Record& record) {
    if (!record.is_ignored()) return false;
    if (record.form == Form::comment) {
      record.split_comment(separator);
      const bool has_columns = record.cells.size() > 1;
      const bool is_header = awaits_names ? !lacks_name(record)
                                          : record[0] == "#" && !holds_long_value(record.text) &&
                                                record.any_cell(names_only_a_value);
      if (has_columns && (is_header || (has_as_wide(record) && is_row(record)))) return false;
      if (has_sample) return true;
      is_at_top = is_at_top && !has_columns && !record.is_overflow_mark();
      names = record;
      std::string_view& first = names.cells.front().text;
      first = trim(first.substr(std::min(first.find_first_not_of('#'), first.size())));
      if (!commented_row && has_columns && is_row(names)) commented_row = names;
    }
    if (is_at_top && !names.cells.empty()) preamble_size = end + record.size;
    return true;
  }

  /// Returns whether the search is over.
  bool take(const Record& record) {
    const bool is_too_long = record.form == Form::too_long;
    const bool is_named = awaits_names && !lacks_name(record);
    const bool is_told =
        has_header == true && !lacks_name({}) && !is_too_long &&
        (above.empty() || (!has_as_wide(record) && !holds_long_value(record.text)));
    const bool is_header = is_named || is_told;
    const bool is_damaged =
        !is_header &&
        (is_too_long || has_control_characters(record.text) || record.any_cell(is_long_value) ||
         (!awaits_names && record.cells.size() == 1 && is_short_value(record[0])));
    is_valid = !is_header && (is_damaged || !awaits_names) && is_row(record);
    awaits_names = awaits_names && !is_named;
    is_at_top = false;
    if (is_valid || !has_sample) {
      row = record;
      has_sample = is_valid || is_damaged;
      if (has_sample) reached = end;
      if (is_named) named = above.size();
      if (!has_sample) above.push_back(record);
    }
    // A damaged row that stops the run needs no better sample after it.
    return is_valid || is_too_long || (is_damaged && !marks_invalid);
  }
};

}  // namespace

std::optional<Head> find_head(Head head) {
  Record first;
  std::size_t end = 0;
  for (; first.is_ignored() && end < head.lines.size(); end += first.size)
    first.read(head.lines.substr(end), kNoSeparator, head.is_complete);
  // Excel's line may name a tab, which trimming would take off.
  const std::size_t mark = first.text.find("sep=") + 4;
  std::string separators(kSeparators);
  if (first[0].starts_with("sep=") && first[0].size() <= 5 && first.text.size() > mark) {
    separators = first.text[mark];
    head.preamble_size = end;
  }
  if (head.delimiter) separators = *head.delimiter;
  std::vector<Scanner> scans;
  for (const char separator : separators)
    scans.emplace_back(Scanner{head}).scan(separator, head.lines, head.is_complete);
  const Scanner& best = *std::ranges::min_element(scans, {}, &Scanner::rank);
  if (!best.is_over) return std::nullopt;
  // Short values turn up by chance, as the 1 does in `1,5;153`.
  if (head.spelling != Spelling::hex64 && best.is_valid && best.separator != kNoSeparator &&
      std::ranges::count(scans, best.rank(), &Scanner::rank) > 1) {
    throw LayoutError{best.row.text,
                      "the columns could be separated in two ways; say how with --delimiter"};
  }
  if (best.separator != kNoSeparator || best.is_valid) return best;
  // Any sentence has spaces, so they separate columns only where nothing else does, and only
  // around a long value.
  const bool has_lone_key = !head.has_point && !head.scalar_column && !head.kept_column;
  for (const char separator : {kAmongWords, ' '}) {
    Scanner spaced{head};
    spaced.scan(separator, head.lines.substr(0, best.end), /*is_final=*/true);
    if (spaced.is_valid && holds_key_digits(spaced.row.text) &&
        (separator == ' ' || (has_lone_key && spaced.row.cells.size() == 1)))
      return spaced;
  }
  return best;
}

std::optional<std::size_t> position_in(const std::string& option) {
  std::uint16_t position = 0;
  if (is_decimal(option)) std::from_chars(option.data(), option.data() + option.size(), position);
  return position > 0 ? std::optional<std::size_t>(position - 1) : std::nullopt;
}

Columns columns_named(const Record& header, std::string_view name) {
  return header.columns_where([&](std::size_t column) {
    const std::string_view cell = unwrap(header[column]);
    return std::ranges::equal(cell, trim(name), {}, to_lower, to_lower) && !holds_long_value(cell);
  });
}

}  // namespace griffin::cli
