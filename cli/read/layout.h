#pragma once

#include "cli/read/looks.h"
#include "cli/read/masked.h"
#include "cli/read/record.h"
#include "cli/read/values.h"

namespace griffin::cli {

using Columns = std::vector<std::size_t>;

/// The point or the scalar of a row.
struct Operand {
  Hint kind;
  std::string_view name;
  Spelling spelling = Spelling::hex;
  std::optional<std::string> option{};  ///< That gives its column.
  std::size_t column = SIZE_MAX;
  bool is_guessed = !option;  ///< If so, no row may have another column that could be it.

  /// Whether a cell has its shape.
  [[nodiscard]] bool fits(std::string_view cell) const {
    return kind == Hint::point ? is_point(cell) : is_scalar(cell, spelling);
  }

  [[nodiscard]] bool nearly_fits(std::string_view cell) const {
    return fits(cell) || (kind == Hint::point ? could_be_point(cell) : could_be_key(cell));
  }
};

/// What the user has said of a text, completed by what its first row and the lines above tell.
struct Layout : ReadOptions {
  char separator = kNoSeparator;
  std::vector<Operand> values{};  ///< The point comes first.
  std::optional<std::size_t> kept{};
  Risk id_risk = Risk::none;  ///< Of the kept cell in the first valid row.

  /// A row has no fewer columns, and no more that are not empty.
  std::size_t fewest_columns = 1;
  std::size_t most_columns = 1;

  std::size_t preamble_size = 0;    ///< Of the text above the rows.
  std::string note{};               ///< What that text holds, for the user.
  std::string header{};             ///< Its masked text, if there is one.
  bool is_header_in_doubt = false;  ///< It names no key.
  bool is_framed = false;           ///< By rules, which may also come between and after the rows.
  bool could_be_swapped = false;    ///< The order is assumed, and the first point is x-only.
  std::vector<std::string> safe_names{};  ///< Empty where the header has none to show.
  std::size_t row_size = 0;               ///< Of the first row, or 0 if the text has none.

  [[nodiscard]] std::size_t point() const { return values.front().column; }
  [[nodiscard]] std::size_t scalar() const { return values.back().column; }

  [[nodiscard]] bool holds_value(std::size_t column) const {
    return column == point() || column == scalar();
  }

  [[nodiscard]] std::size_t count_guessed() const {
    return std::ranges::count_if(values, &Operand::is_guessed);
  }

  /// With too few or too many columns, there is no telling which of them have moved.
  [[nodiscard]] bool has_width(const Record& record) const;

  /// Whether each operand's cell has its shape.
  [[nodiscard]] bool is_well_formed(const Record& record) const;

  /// Whether it belongs to the table, but is no row: a frame, a footer such as psql's `(3 rows)`,
  /// or the header again, as in files that were joined.
  [[nodiscard]] bool is_furniture(const Record& record) const;

  /// Why a row shows that the layout is in doubt, or would give a secret away.
  [[nodiscard]] std::optional<std::string> find_objection(const Record& record, bool is_valid,
                                                          const Masked& masked) const;

  /// As in `column 2 ("key")`.
  [[nodiscard]] std::string name_column(std::size_t column) const;

  /// For a record that has cells, but is no valid row. `fault` is that of its scalar.
  [[nodiscard]] std::string explain_row(const Record& record, Fault fault) const;

  /// For more columns that could hold an operand than there are operands to place.
  [[nodiscard]] std::string explain_rivals(const Columns& columns) const;
};

std::string explain_point(std::string_view cell);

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
