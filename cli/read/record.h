/// Text as lines, and lines as cells. Lines may end in LF, CRLF or CR.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace griffin::cli {

inline constexpr std::size_t kLongestLine = 1'000'000;

/// That quoted cells may make of one row.
inline constexpr std::int64_t kMostLinesInARow = 1000;

/// The separator of a file with one column, since no line holds it.
inline constexpr char kNoSeparator = '\n';

struct Cell {
  std::string_view text;   ///< Without the quotes or the space around it.
  bool is_quoted = false;  ///< If so, the quotes in it are doubled.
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
  [[nodiscard]] bool is_overflow_mark() const;

  /// Empty if there is no such column.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column].text : std::string_view();
  }

  /// Reads the record that `lines_ahead` start with. `is_final` says that no text follows them.
  void read(std::string_view lines_ahead, char separator, bool is_final);

  /// Gives a comment the cells that it would have as a row.
  void split_comment(char separator);
};

/// Where the line that holds `text[position]` ends, its ending included.
std::size_t end_of_line(std::string_view text, std::size_t position);

}  // namespace griffin::cli
