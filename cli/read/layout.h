#pragma once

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
  std::optional<Choice> point{};
  std::optional<Choice> scalar{};
  std::optional<std::size_t> kept{};
  Risk id_risk = Risk::none;  ///< Of the kept cell in the first valid row.

  /// A row has no fewer columns, and no more that are not empty.
  std::size_t fewest_columns = 1;
  std::size_t most_columns = 1;

  std::size_t preamble_size = 0;     ///< Of the text above the rows.
  std::string note{};                ///< What that text holds, for the user.
  std::string header{};              ///< Its masked text, if there is one.
  bool is_header_in_doubt = false;   ///< It names no key.
  bool is_framed = false;            ///< By rules, which may also come between and after the rows.
  bool could_be_swapped = false;     ///< The order is assumed, and the first point is x-only.
  std::vector<std::string> names{};  ///< Empty where the header has none that is safe to show.
  std::size_t row_size = 0;          ///< Of the first row.

  [[nodiscard]] bool holds_value(std::size_t column) const {
    return (point && point->column == column) || (scalar && scalar->column == column);
  }

  [[nodiscard]] bool assumes_order() const {
    return point && point->is_guessed && scalar && scalar->is_guessed;
  }

  /// As in `column 2 ("key")`.
  [[nodiscard]] std::string name_column(std::size_t column) const;
};

/// The layout has no one line to blame, and ends the run even if invalid rows are marked.
struct LayoutError {
  std::string_view line;  ///< The part of the text that shows it.
  std::string cause;
};

/// Looks no further than it must, so a pipe is read as a file would be. Returns nothing if it needs
/// more of a masked text that is not complete. Throws a LayoutError.
std::optional<Layout> find_layout(std::string_view lines, bool is_complete,
                                  const ReadOptions& options);

}  // namespace griffin::cli
