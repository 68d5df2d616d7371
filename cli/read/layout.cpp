#include <fmt/core.h>

#include <tuple>

#include "cli/read/head.h"

namespace griffin::cli {
namespace {

/// An operand's column is the one that an option gives, or else the one that the header names, or
/// else the only one that could hold it.
struct Finder : Head {
  std::optional<Layout> find() {
    row_size = row.size;
    if (row_size == 0) {
      preamble_size = lines.size();
      return *this;
    }
    for (Operand& operand : values) {
      if (operand.option) operand.column = resolve(*operand.option);
    }
    if (kept_column) kept = resolve(*kept_column);
    Columns candidates = guesses();
    for (const Operand& operand : values) {
      if (operand.option)
        candidates.insert(operand.kind == Hint::point ? candidates.begin() : candidates.end(),
                          operand.column);
    }
    if (!find_header(*this, candidates)) return std::nullopt;
    for (const Cell& name : names.cells)
      safe_names.emplace_back(is_safe_to_show(name.text) ? name.text : "");
    if (point_column && scalar_column && point() == scalar()) {
      throw LayoutError{row.text,
                        "--point-column and --scalar-column are both " + name_column(point())};
    }
    for (Operand& operand : values) {
      if (operand.is_guessed) follow_names(operand);
    }
    guess_the_rest();
    measure_rows(header.empty() ? row : names);
    return *this;
  }

  [[nodiscard]] std::size_t resolve(const std::string& option) const {
    if (const std::optional<std::size_t> position = position_in(option)) return *position;
    if (above.empty())
      throw LayoutError{row.text, "there is no header, so give each column by its position"};
    const Record& line =
        named ? above[*named] : *std::ranges::max_element(above, {}, &Record::count_filled);
    const Columns columns = columns_named(line, option);
    if (columns.size() == 1) return columns.front();
    std::string present;
    for (const Cell& name : line.cells) {
      if (is_safe_to_show(name.text))
        present += fmt::format("{}\"{}\"", present.empty() ? "; the header has " : ", ", name.text);
    }
    throw LayoutError{line.text,
                      fmt::format("{} column is named \"{}\"{}",
                                  columns.empty() ? "no" : "more than one", option, present)};
  }

  /// The columns that could hold an operand that has none yet, made up to one for each operand.
  /// Those that make it up only decide which cells get the blame.
  [[nodiscard]] Columns guesses() const {
    Columns columns = row.columns_where([&](std::size_t column) {
      return !holds_value(column) && std::ranges::any_of(values, [&](const Operand& operand) {
        return operand.is_guessed && operand.nearly_fits(row[column]);
      });
    });
    const auto score = [&](std::size_t column) {
      const bool is_named = std::ranges::any_of(
          above, [&](const Record& line) { return hint_of(line[column]) > Hint::hash; });
      return std::tuple(!holds_value(column) && std::ranges::count(columns, column) == 0, is_named,
                        holds_long_value(row[column]), column);
    };
    while (columns.size() < count_guessed()) {
      std::size_t best = 0;
      for (std::size_t column = 1; column < std::max(row.cells.size(), values.size()); ++column) {
        if (score(column) > score(best)) best = column;
      }
      columns.insert(std::ranges::upper_bound(columns, best), best);
    }
    return columns;
  }

  void follow_names(Operand& operand) {
    const auto weight = [&](std::size_t column) {
      const Hint hint = holds_value(column) ? Hint::nothing : hint_of(names[column]);
      return hint == operand.kind ? 2 : int{hint == Hint::key && operand.kind == Hint::scalar};
    };
    int best = 0;
    for (std::size_t column = 0; column < names.cells.size(); ++column) {
      if (operand.nearly_fits(row[column])) best = std::max(best, weight(column));
    }
    // A better name counts even where the first row has lost its value.
    const Columns columns = names.columns_where([&](std::size_t column) {
      if (operand.nearly_fits(row[column]))
        return weight(column) >= (has_point ? std::max(best, 1) : 1);
      const bool is_plain = names_only_a_value(names[column]);
      const bool is_secret = weight(column) == 2 && operand.kind == Hint::scalar;
      return weight(column) > best &&
             (is_name(row[column]) ? is_plain && is_secret : is_plain || is_secret);
    });
    if (columns.empty()) return;
    // In `key,value` over `7,KEY`, the names mean something else.
    const std::string_view cell = row[columns[0]];
    const bool is_doubtful = !cell.empty() && !holds_long_value(cell) &&
                             !(weight(columns[0]) == 2 && names_only_a_value(names[columns[0]]));
    const Columns rivals = row.columns_where([&](std::size_t column) {
      return std::ranges::count(columns, column) > 0 ||
             (is_doubtful && !holds_value(column) && could_be_key(row[column]));
    });
    if (rivals.size() > 1) throw LayoutError{row.text, explain_rivals(rivals)};
    operand.column = columns[0];
    operand.is_guessed = false;
  }

  void guess_the_rest() {
    const Columns columns = guesses();
    if (columns.size() > count_guessed()) throw LayoutError{row.text, explain_rivals(columns)};
    for (Operand& operand : values) {
      if (!operand.is_guessed) continue;
      const bool is_point = operand.kind == Hint::point;
      operand.column = is_point ? columns.front() : columns.back();
      const Hint hint = hint_of(names[operand.column]);
      const std::string_view cell = row[operand.column];
      const bool is_misnamed =
          (hint == Hint::hash || hint == (is_point ? Hint::scalar : Hint::point)) &&
          is_scalar(cell, Spelling::hex64);
      // If the keys are damaged or in base58, the only column of numbers is that of the rows' own.
      const bool is_number = hint == Hint::nothing && operand.fits(cell) &&
                             !holds_long_value(cell) && row.cells.size() > values.size();
      if (!is_misnamed && !is_number) continue;
      throw LayoutError{
          is_misnamed ? names.text : row.text,
          fmt::format("{} would be read as the {}, but {}; choose with {}",
                      name_column(operand.column), operand.name,
                      is_misnamed ? "its name says otherwise" : "could be an ID or just a number",
                      column_options())};
    }
    could_be_swapped = count_guessed() == 2 && digits_of(row[point()]).size() <= kScalarDigits;
  }

  void measure_rows(const Record& model) {
    fewest_columns = std::max({model.count_filled(), point() + 1, scalar() + 1});
    most_columns = model.cells.size();
    if (!kept) return;
    if (*kept >= most_columns)
      throw LayoutError{model.text, fmt::format("there is no column {} to keep", *kept + 1)};
    if (has_scalar && scalar() == kept) {
      throw LayoutError{row.text, fmt::format("--keep-column would copy {}, which holds the {}",
                                              name_column(*kept), scalar_name)};
    }
    // With no valid key in its place, the columns may have been given the wrong way round.
    if (!has_scalar || is_scalar(row[scalar()], spelling)) id_risk = risk_of(row[*kept]);
  }
};

}  // namespace

std::optional<Layout> find_layout(std::string_view lines, bool is_complete,
                                  const ReadOptions& options) {
  Head told{{options}, lines, is_complete};
  if (told.has_point)
    told.values.push_back({Hint::point, "point", Spelling::hex, told.point_column});
  if (told.has_scalar)
    told.values.push_back({Hint::scalar, told.scalar_name, told.spelling, told.scalar_column});
  const std::optional<Head> head = find_head(told);
  return head ? Finder{*head}.find() : std::nullopt;
}

}  // namespace griffin::cli
