#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/read/looks.h"
#include "cli/read/options.h"
#include "cli/read/record.h"

namespace griffin::cli {

/// The column of a point or of a scalar.
struct Choice {
  std::size_t column = 0;
  bool is_guessed = false;  ///< If so, no row may have another column that could be it.
};

/// How the rows of a text are laid out, as told by its first row and the lines above.
struct Layout {
  char separator = kNoSeparator;
  std::optional<Choice> point;
  std::optional<Choice> scalar;
  std::optional<std::size_t> kept;
  Risk id_risk = Risk::none;  ///< Of the kept cell in the first valid row.

  /// A row has no fewer columns, and no more that are not empty.
  std::size_t fewest_columns = 1;
  std::size_t most_columns = 1;

  std::size_t preamble_size = 0;  ///< Of the text above the rows.
  std::int64_t titles = 0;
  bool has_header = false;
  bool is_header_in_doubt =
      false;  ///< It names no key, so it could be a row that has lost its own.
  bool has_underline = false;
  std::vector<std::string> names;  ///< Empty where the header has none that is safe to show.
  std::size_t row_size = 0;        ///< Of the first row.

  [[nodiscard]] bool holds_value(std::size_t column) const {
    return (point && point->column == column) || (scalar && scalar->column == column);
  }

  /// As in `column 2 ("key")`.
  [[nodiscard]] std::string name_column(std::size_t column) const;
};

/// The layout has no one line to blame, and ends the run even if invalid rows are marked.
struct LayoutError {
  std::size_t position = 0;  ///< In the text, of the line that shows it.
  std::string cause;
};

/// Looks no further than the first row, so a pipe is read as a file would be. Returns nothing if it
/// needs more of a text that is not `complete`. Throws a LayoutError.
std::optional<Layout> find_layout(std::string_view lines, bool is_complete,
                                  const ReadOptions& options);

}  // namespace griffin::cli
