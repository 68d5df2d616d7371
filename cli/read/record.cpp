#include "cli/read/record.h"

#include "cli/read/looks.h"
#include "cli/read/values.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

using Form = Record::Form;
constexpr std::size_t kNowhere = std::string_view::npos;

/// A spreadsheet's limit. It keeps a line of separators from taking 24 times its size.
constexpr std::size_t kMostColumns = 16384;

/// Skipping a lost value as a comment would shift every result after it. And "#," starts a header.
bool is_comment(std::string_view content) {
  return content.starts_with('#') && !is_spreadsheet_error(content) && !content.starts_with("#,") &&
         !content.starts_with("#;");
}

/// A comment may follow a value, but the # in an ID such as "Order #5" starts none.
std::size_t find_comment(std::string_view cell, char separator) {
  const std::size_t mark = cell.find('#');
  if (mark == kNowhere || mark == 0 || !trim(cell.substr(mark - 1, 1)).empty()) return kNowhere;
  const std::string_view before = digits_of(cell.substr(0, mark));
  const bool follows_value =
      separator == kNoSeparator || (before.size() >= kScalarDigits && is_hex(before));
  return follows_value && !is_spreadsheet_error(cell.substr(mark)) ? mark : kNowhere;
}

/// Splits the record that `text` starts with. In a quoted cell, `escape` comes before a quote.
struct Splitter {
  std::string_view text;
  std::size_t line_end;  ///< Of the record's last line so far.
  char separator;
  char escape;
  bool is_final;
  Record& record;
  std::size_t position = 0;

  /// Returns whether every cell that starts with a quote also ends with one.
  bool split() {
    record.form = Form::cells;
    record.cells.clear();
    bool is_clean = true;
    if (separator == '|' && rest().starts_with("| ") && rest().ends_with(" |")) ++position;
    for (; position <= line_end && record.form != Form::unfinished; ++position) {
      if (separator == ' ') {
        position += std::min(rest().find_first_not_of(" \t"), rest().size());
        const bool follows_value =
            !record.cells.empty() && holds_key_digits(record.cells.back().text);
        if (position == line_end || (follows_value && rest().starts_with('#'))) break;
      }
      const std::string_view plain = rest().substr(0, rest().find(separator, end_of_sql_string()));
      const std::string_view trimmed = trim(plain);
      if (trimmed.starts_with('"') && take_quoted(trimmed.data() - text.data() + 1)) continue;
      is_clean = is_clean && !trimmed.starts_with('"');
      const std::size_t comment = find_comment(plain, separator);
      add({trim(plain.substr(0, comment))});
      position = comment == kNowhere ? position + plain.size() : line_end;
    }
    return is_clean;
  }

  [[nodiscard]] std::string_view rest() const { return text.substr(position, line_end - position); }

  void add(Cell cell) const {
    if (record.cells.size() < kMostColumns) record.cells.push_back(cell);
  }

  /// A separator within 'single quotes' is text, but a spreadsheet's '007 opens nothing.
  [[nodiscard]] std::size_t end_of_sql_string() const {
    if (!rest().starts_with('\'')) return 0;
    const std::size_t close = find_closing(rest(), 1, '\'', '\'');
    const bool is_string = close != kNowhere && end_of_cell(position + close + 1, line_end);
    return is_string && !holds_key_digits(rest().substr(0, close)) ? close : 0;
  }

  static std::size_t find_closing(std::string_view in, std::size_t i, char quote, char escape) {
    for (; i < in.size(); ++i) {
      if (in[i] == escape && (escape != quote || in.substr(i + 1).starts_with(quote))) {
        ++i;
      } else if (in[i] == quote) {
        return i;
      }
    }
    return kNowhere;
  }

  /// Where a cell ends that has nothing but space or a comment from `start` on.
  [[nodiscard]] std::optional<std::size_t> end_of_cell(std::size_t start, std::size_t end) const {
    const std::string_view after = text.substr(start, end - start);
    const std::string_view excess = after.substr(0, after.find(separator));
    if (trim(excess).empty()) return start + excess.size();
    return trim(excess).starts_with('#') ? std::optional(end) : std::nullopt;
  }

  /// Returns false if the quote is better taken as an ordinary character, as in `"Big" Al`.
  bool take_quoted(std::size_t start) {
    std::size_t last_end = line_end;
    std::size_t close = find_closing(text.substr(0, line_end), start, '"', escape);
    std::int64_t lines = record.lines;
    const bool runs_on = close == kNowhere;
    if (runs_on) {
      if (separator == kNoSeparator || record.form == Form::open_quote) return false;
      close = find_closing(text, start, '"', escape);
      const std::string_view inside = text.substr(start, close - start);
      last_end = simd::find_line_ending(text, start + inside.size());
      lines += simd::count_line_endings(inside);
      // A quote that was left open would swallow the rows up to the next one.
      const bool is_plausible =
          last_end <= kLongestLine && lines <= kMostLinesInARow && !holds_key_digits(inside);
      if (!is_plausible || close == kNowhere) {
        record.form = is_plausible && !is_final ? Form::unfinished : Form::open_quote;
        return false;
      }
    }
    const std::optional<std::size_t> end = end_of_cell(close + 1, last_end);
    if (!end && runs_on) record.form = Form::open_quote;
    if (!end) return false;
    add({trim(text.substr(start, close - start)), escape});
    record.lines = lines;
    line_end = last_end;
    position = *end;
    return true;
  }
};

/// Returns where the record's last line ends.
std::size_t split_cells(std::string_view text, std::size_t end, char separator, bool is_final,
                        Record& record) {
  const std::string_view line = text.substr(0, end);
  const char between = separator == kAmongWords ? ' ' : separator;
  // Spark and Tcl write \" for a quote. But "C:\" is a whole cell, so that is only tried.
  if (line.find("\\\"") == kNowhere || !Splitter{line, end, between, '\\', true, record}.split()) {
    Splitter splitter{text, end, between, '"', is_final, record};
    splitter.split();
    end = splitter.line_end;
  }
  if (separator != kAmongWords) return end;
  std::erase_if(record.cells, [](const Cell& cell) { return !could_be_key(cell.text); });
  if (record.cells.empty()) record.cells.push_back({trim(line)});
  return end;
}

}  // namespace

void Record::read(std::string_view lines_ahead, char separator, bool is_final) {
  std::size_t end = simd::find_line_ending(lines_ahead);
  const std::string_view content = trim(lines_ahead.substr(0, end));
  lines = 1;
  cells.clear();
  if (end > kLongestLine) {
    form = Form::too_long;
  } else if (has_only(content, ",; \t")) {
    form = Form::blank;
  } else if (is_comment(content)) {
    form = Form::comment;
  } else {
    end = split_cells(lines_ahead, end, separator, is_final, *this);
    if (form == Form::cells && cells.size() > 1 && count_filled() == 0) form = Form::blank;
  }
  text = lines_ahead.substr(0, end);
  size = end_of_line(lines_ahead, end);
}

std::size_t Record::count_filled() const {
  std::size_t columns = cells.size();
  while (columns > 0 && cells[columns - 1].text.empty()) --columns;
  return columns;
}

void Record::split_comment(char separator) {
  split_cells(text, text.size(), separator, /*is_final=*/true, *this);
  form = Form::comment;
}

std::size_t end_of_line(std::string_view text, std::size_t position) {
  const std::size_t ending = simd::find_line_ending(text, position);
  return std::min(ending + (has_at(text, ending, "\r\n") ? 2 : 1), text.size());
}

}  // namespace griffin::cli
