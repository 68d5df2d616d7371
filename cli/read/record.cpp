#include "cli/read/record.h"

#include <algorithm>
#include <optional>

#include "cli/read/looks.h"
#include "cli/read/values.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

using Form = Record::Form;
constexpr std::size_t kNowhere = std::string_view::npos;

/// A spreadsheet's limit. It keeps a line of separators from taking 24 times its size.
constexpr std::size_t kMostColumns = 16384;

bool is_blank(std::string_view content) {
  return std::all_of(content.begin(), content.end(),
                     [](char c) { return c == ',' || c == ';' || c == ' ' || c == '\t'; });
}

/// Skipping a lost value as a comment would shift every result after it. And "#," starts a header.
bool is_comment(std::string_view content) {
  return content.starts_with('#') && !is_spreadsheet_error(content) && !content.starts_with("#,") &&
         !content.starts_with("#;");
}

/// A comment may follow a value, but the # in an ID such as "Order #5" starts none.
std::size_t find_comment(std::string_view cell, char separator) {
  const std::size_t mark = cell.find('#');
  if (mark == kNowhere || mark == 0 || (cell[mark - 1] != ' ' && cell[mark - 1] != '\t')) {
    return kNowhere;
  }
  const std::string_view before = digits_of(cell.substr(0, mark));
  const bool follows_value =
      separator == kNoSeparator || (before.size() >= kScalarDigits && is_hex(before));
  return follows_value && !is_spreadsheet_error(cell.substr(mark)) ? mark : kNowhere;
}

std::size_t find_closing_quote(std::string_view text, std::size_t position) {
  while ((position = text.find('"', position)) != kNowhere &&
         text.substr(position).starts_with("\"\"")) {
    position += 2;
  }
  return position;
}

class Splitter {
 public:
  Splitter(std::string_view text, std::size_t line_end, char separator, bool is_final,
           Record& record)
      : text_(text),
        line_end_(line_end),
        separator_(separator),
        is_final_(is_final),
        record_(record) {}

  /// Returns where the record's last line ends.
  std::size_t split() {
    record_.form = Form::cells;
    for (position_ = 0; position_ <= line_end_ && record_.form != Form::unfinished; ++position_) {
      const std::string_view plain = rest().substr(0, rest().find(separator_));
      const std::string_view trimmed = trim(plain);
      if (trimmed.starts_with('"') && take_quoted(trimmed.data() - text_.data() + 1)) continue;
      const std::size_t comment = find_comment(plain, separator_);
      add({comment == kNowhere ? trimmed : trim(plain.substr(0, comment))});
      position_ = comment == kNowhere ? position_ + plain.size() : line_end_;
    }
    return line_end_;
  }

 private:
  [[nodiscard]] std::string_view rest() const {
    return text_.substr(position_, line_end_ - position_);
  }

  void add(Cell cell) {
    if (record_.cells.size() < kMostColumns) record_.cells.push_back(cell);
  }

  /// Where a cell ends that has nothing but space or a comment from `start` on.
  [[nodiscard]] std::optional<std::size_t> end_of_cell(std::size_t start,
                                                       std::size_t line_end) const {
    const std::string_view after = text_.substr(start, line_end - start);
    const std::string_view excess = after.substr(0, after.find(separator_));
    if (trim(excess).empty()) return start + excess.size();
    return trim(excess).starts_with('#') ? std::optional(line_end) : std::nullopt;
  }

  /// Returns false if the quote is better taken as an ordinary character, as in `"Big" Al`.
  bool take_quoted(std::size_t start) {
    std::size_t line_end = line_end_;
    std::size_t close = find_closing_quote(text_.substr(0, line_end), start);
    std::int64_t lines = record_.lines;
    const bool runs_on = close == kNowhere;
    if (runs_on) {
      if (separator_ == kNoSeparator || record_.form == Form::open_quote) return false;
      close = find_closing_quote(text_, start);
      const std::string_view inside = text_.substr(start, close - start);
      line_end = simd::find_line_ending(text_, start + inside.size());
      lines += simd::count_line_endings(inside);
      // A quote that was left open would swallow the rows up to the next one.
      const bool is_plausible =
          line_end <= kLongestLine && lines <= kMostLinesInARow && !holds_key_digits(inside);
      if (!is_plausible || close == kNowhere) {
        record_.form = is_plausible && !is_final_ ? Form::unfinished : Form::open_quote;
        return false;
      }
    }
    const std::optional<std::size_t> end = end_of_cell(close + 1, line_end);
    if (!end) {
      if (runs_on) record_.form = Form::open_quote;
      return false;
    }
    add({trim(text_.substr(start, close - start)), true});
    record_.lines = lines;
    line_end_ = line_end;
    position_ = *end;
    return true;
  }

  std::string_view text_;
  std::size_t line_end_;
  char separator_;
  bool is_final_;
  Record& record_;
  std::size_t position_ = 0;
};

}  // namespace

void Record::read(std::string_view lines_ahead, char separator, bool is_final) {
  std::size_t end = simd::find_line_ending(lines_ahead);
  const std::string_view content = trim(lines_ahead.substr(0, end));
  lines = 1;
  cells.clear();
  if (end > kLongestLine) {
    form = Form::too_long;
  } else if (is_blank(content)) {
    form = Form::blank;
  } else if (is_comment(content)) {
    form = Form::comment;
  } else {
    end = Splitter(lines_ahead, end, separator, is_final, *this).split();
    const auto is_empty = [](const Cell& cell) { return cell.text.empty(); };
    if (form == Form::cells && cells.size() > 1 &&
        std::all_of(cells.begin(), cells.end(), is_empty)) {
      form = Form::blank;
    }
  }
  text = lines_ahead.substr(0, end);
  size = std::min(end + (lines_ahead.substr(end).starts_with("\r\n") ? 2 : 1), lines_ahead.size());
}

bool Record::is_overflow_mark() const {
  const std::string_view content = trim(text);
  return content.size() > 2 && content.find_first_not_of('#') == kNowhere;
}

void Record::split_comment(char separator) {
  cells.clear();
  Splitter(text, text.size(), separator, /*is_final=*/true, *this).split();
  form = Form::comment;
}

std::size_t end_of_line(std::string_view text, std::size_t position) {
  const std::size_t ending = simd::find_line_ending(text, position);
  return std::min(ending + (text.substr(ending).starts_with("\r\n") ? 2 : 1), text.size());
}

}  // namespace griffin::cli
