/// Masked text as lines, and lines as cells. Lines may end in LF, CRLF or CR.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace griffin::cli {

inline constexpr std::size_t kLongestLine = 1'000'000;

/// That quoted cells may make of one row.
inline constexpr std::int64_t kMostLinesInARow = 1000;

/// The separator of a file with one column, since no line holds it.
inline constexpr char kNoSeparator = '\n';

/// In place of a separator: only the words that could be a key are cells, so the others may vary in
/// number. A line with none is one cell.
inline constexpr char kAmongWords = '\r';

struct Cell {
  std::string_view text;  ///< Without the quotes or the space around it.
  char escape = 0;        ///< If it was quoted: what stands before each quote in it.
};

/// One line, or several if a quoted cell holds line breaks.
struct Record {
  enum class Form : std::uint8_t {
    cells,
    blank,  ///< Spreadsheets write empty rows as separators alone.
    comment,
    unfinished,  ///< The text ends in a quoted cell, which more text may close.
    open_quote,  ///< A quote is never closed, or seems to enclose other rows.
    too_long,
  };

  Form form = Form::blank;
  std::string_view text;  ///< Without its last line ending.
  std::size_t size = 0;   ///< With it.
  std::int64_t lines = 1;
  std::vector<Cell> cells;

  [[nodiscard]] bool is_ignored() const { return form == Form::blank || form == Form::comment; }

  /// Whether it is #####, which a spreadsheet shows of a value that is wider than its column.
  [[nodiscard]] bool is_overflow_mark() const {
    return text.starts_with("###") && text.find_first_not_of("# ") == text.npos;
  }

  /// The columns up to the last that is not empty.
  [[nodiscard]] std::size_t count_filled() const;

  template <class Test>
  [[nodiscard]] bool any_cell(Test test) const {
    return std::ranges::any_of(cells, test, &Cell::text);
  }

  template <class Test>
  [[nodiscard]] bool any_column(Test test) const {
    return !columns_where(test).empty();
  }

  template <class Test>
  [[nodiscard]] std::vector<std::size_t> columns_where(Test test) const {
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (test(column)) columns.push_back(column);
    }
    return columns;
  }

  /// Empty if there is no such column.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column].text : std::string_view();
  }

  /// Reads the record that `lines_ahead` start with. `is_final` says that no text follows them.
  void read(std::string_view lines_ahead, char separator, bool is_final);

  /// Gives a comment the cells that it would have as a row.
  void split_comment(char separator);
};

/// Where the line that holds `text[position]` ends, its ending included. The text may be secret.
std::size_t end_of_line(std::string_view text, std::size_t position);

}  // namespace griffin::cli
