#include "cli/read/layout.h"

#include <fmt/core.h>

#include <array>
#include <tuple>

#include "cli/messages.h"
#include "cli/read/head.h"
#include "cli/read/row.h"

namespace griffin::cli {
namespace {

using Columns = std::vector<std::size_t>;

constexpr std::size_t kSqliteWrapWidth = 60;

/// An operand's column is the one that an option gives, or else the one that the header names, or
/// else the only one that could hold it.
class Finder {
 public:
  Finder(std::string_view lines, const Head& head, const ReadOptions& options)
      : lines_(lines), head_(head), options_(options), row_(head.row()) {}

  std::optional<Layout> find(bool is_complete) {
    layout_.separator = head_.separator;
    layout_.row_size = row_.size;
    follow_options();
    const HeaderSearch search{head_, options_, likely_values()};
    if (header_ == nullptr) header_ = search.find();
    measure_preamble();
    if (!check_first_rows(search, is_complete)) return std::nullopt;
    if (names_ == nullptr) adopt_names(header_ != nullptr ? header_ : search.find_in_comment());
    if (names_ != nullptr && seeks_point()) layout_.point = follow_names(Hint::point);
    if (names_ != nullptr && seeks_scalar()) layout_.scalar = follow_names(Hint::scalar);
    guess_the_rest();
    check_kept(header_ != nullptr ? *header_ : row_);
    measure_rows(header_ != nullptr ? *header_ : row_);
    return layout_;
  }

 private:
  [[nodiscard]] bool seeks_point() const { return options_.has_point && !layout_.point; }
  [[nodiscard]] bool seeks_scalar() const { return options_.has_scalar && !layout_.scalar; }
  [[nodiscard]] std::size_t sought() const {
    return (seeks_point() ? 1 : 0) + (seeks_scalar() ? 1 : 0);
  }

  [[nodiscard]] bool could_hold(std::size_t column, Hint operand) const {
    const std::string_view cell = row_[column];
    return operand == Hint::point ? could_be_point(cell)
                                  : is_scalar(cell, options_.spelling) || could_be_key(cell);
  }

  /// The columns that could hold an operand that has none yet, made up to one for each operand.
  /// Those that make it up only decide which cells get the blame.
  [[nodiscard]] Columns guesses() const {
    Columns columns = row_.columns_where([&](std::size_t column) {
      return !layout_.holds_value(column) && ((seeks_point() && could_hold(column, Hint::point)) ||
                                              (seeks_scalar() && could_hold(column, Hint::scalar)));
    });
    const auto score = [&](std::size_t column) {
      const bool is_named = std::ranges::any_of(
          head_.above, [&](const Record& record) { return hint_of(record[column]) > Hint::hash; });
      return std::tuple(!layout_.holds_value(column) && std::ranges::count(columns, column) == 0,
                        column < row_.cells.size(), is_named, holds_long_value(row_[column]),
                        column < row_.cells.size() ? column : ~column);
    };
    while (columns.size() < sought()) {
      std::size_t best = 0;
      for (std::size_t column = 1; column <= row_.cells.size() + 1; ++column) {
        if (score(column) > score(best)) best = column;
      }
      columns.insert(std::ranges::upper_bound(columns, best), best);
    }
    return columns;
  }

  [[nodiscard]] Columns likely_values() const {
    Columns columns = guesses();
    if (layout_.point) columns.insert(columns.begin(), layout_.point->column);
    if (layout_.scalar) columns.push_back(layout_.scalar->column);
    return columns;
  }

  void adopt_names(const Record* names) {
    names_ = names;
    for (std::size_t column = 0; names != nullptr && column < names->cells.size(); ++column)
      layout_.names.emplace_back(is_safe_to_show((*names)[column]) ? (*names)[column] : "");
  }

  void follow_options() {
    if (const std::vector<std::string> names = wanted_names(options_); !names.empty()) {
      if (head_.above.empty())
        throw LayoutError{row_.text, "there is no header, so give each column by its position"};
      const auto named = std::ranges::find_if(
          head_.above, [&](const Record& record) { return has_all_names(record, names); });
      const auto widest = std::ranges::max_element(head_.above, {}, &Record::count_filled);
      adopt_names(header_ = &*(named != head_.above.end() ? named : widest));
    }
    if (options_.point_column) layout_.point = Choice{resolve(*options_.point_column)};
    if (options_.scalar_column) layout_.scalar = Choice{resolve(*options_.scalar_column)};
    if (options_.kept_column) layout_.kept = resolve(*options_.kept_column);
    if (layout_.point && layout_.scalar && layout_.point->column == layout_.scalar->column) {
      throw LayoutError{row_.text, "--point-column and --scalar-column are both " +
                                       layout_.name_column(layout_.point->column)};
    }
  }

  [[nodiscard]] std::size_t resolve(const std::string& option) const {
    if (const std::optional<std::size_t> position = position_in(option)) return *position;
    const Columns columns = columns_named(*header_, option);
    if (columns.size() == 1) return columns.front();
    std::string present;
    for (const std::string& name : layout_.names) {
      if (!name.empty())
        present += fmt::format("{}\"{}\"", present.empty() ? "; the header has " : ", ", name);
    }
    throw LayoutError{header_->text,
                      columns.empty()
                          ? fmt::format("no column is named \"{}\"{}", option, present)
                          : fmt::format("columns {} and {} are both named \"{}\"; give a position",
                                        columns[0] + 1, columns[1] + 1, option)};
  }

  /// Returns false if it needs more text.
  [[nodiscard]] bool check_first_rows(const HeaderSearch& search, bool is_complete) const {
    std::array<Record, 2> rows;
    std::string_view rest = lines_.substr(layout_.preamble_size);
    for (Record& row : rows) {
      for (; row.is_ignored() && !rest.empty(); rest.remove_prefix(row.size))
        row.read(rest, head_.separator, is_complete);
    }
    const bool has_next = !rows[1].is_ignored() && rows[1].form != Record::Form::unfinished;
    if (!has_next) rows[1] = {};
    const bool is_known = has_next || is_complete;
    // The pieces of a key that sqlite3 has wrapped would pass for short keys.
    const bool is_cut = longest_run(rows[0].text, is_hex_digit) == kSqliteWrapWidth;
    if (is_cut && has_next && !holds_long_value(rows[1].text))
      throw LayoutError{rows[0].text, "the table wraps its cells, as sqlite3's do; use .mode csv"};
    const bool is_either =
        header_ == nullptr && search.could_be_labels(rows[0], is_known ? &rows[1] : nullptr);
    if (is_either && is_known) throw LayoutError{rows[0].text, kHeaderOrRow};
    return is_known || !(is_either || is_cut);
  }

  [[nodiscard]] std::optional<Choice> follow_names(Hint operand) const {
    const Record& names = *names_;
    const auto weight = [&](std::size_t column) {
      const Hint hint = layout_.holds_value(column) ? Hint::nothing : hint_of(names[column]);
      return hint == operand ? 2 : int{hint == Hint::key && operand == Hint::scalar};
    };
    int best = 0;
    for (std::size_t column = 0; column < names.cells.size(); ++column) {
      if (could_hold(column, operand)) best = std::max(best, weight(column));
    }
    // A better name counts even where the first row has lost its value.
    const Columns named = names.columns_where([&](std::size_t column) {
      if (could_hold(column, operand))
        return weight(column) >= (seeks_point() || layout_.point ? std::max(best, 1) : 1);
      const bool is_plain = names_only_a_value(names[column]);
      const bool is_secret = weight(column) == 2 && operand == Hint::scalar;
      return weight(column) > best &&
             (is_name(row_[column]) ? is_plain && is_secret : is_plain || is_secret);
    });
    if (named.empty()) return std::nullopt;
    // In `key,value` over `7,KEY`, the names mean something else.
    const std::string_view cell = row_[named[0]];
    const bool is_doubtful = !cell.empty() && !holds_long_value(cell) &&
                             !(weight(named[0]) == 2 && names_only_a_value(names[named[0]]));
    const Columns rivals = row_.columns_where([&](std::size_t column) {
      return std::ranges::count(named, column) > 0 ||
             (is_doubtful && !layout_.holds_value(column) && could_be_key(row_[column]));
    });
    if (rivals.size() > 1) throw LayoutError{row_.text, explain_rivals(rivals, layout_, options_)};
    return Choice{named[0]};
  }

  void guess_the_rest() {
    const Columns columns = guesses();
    if (columns.size() > sought())
      throw LayoutError{row_.text, explain_rivals(columns, layout_, options_)};
    if (seeks_point()) layout_.point = guess(columns.front(), Hint::scalar, "point");
    if (seeks_scalar()) layout_.scalar = guess(columns.back(), Hint::point, options_.scalar_name);
    layout_.could_be_swapped =
        layout_.assumes_order() && digits_of(row_[layout_.point->column]).size() <= kScalarDigits;
  }

  [[nodiscard]] Choice guess(std::size_t column, Hint opposite, std::string_view operand) const {
    const Hint hint = names_ != nullptr ? hint_of((*names_)[column]) : Hint::nothing;
    const std::string_view cell = row_[column];
    const std::string which = layout_.name_column(column);
    if (names_ && (hint == opposite || hint == Hint::hash) && is_scalar(cell, Spelling::hex64)) {
      throw LayoutError{
          names_->text,
          fmt::format("{} would be read as the {}, but its name says otherwise; choose with {}",
                      which, operand, options_.column_options())};
    }
    // If the keys are damaged or in base58, the only column of numbers is that of the rows' own.
    if (opposite == Hint::point && hint == Hint::nothing && is_scalar(cell, options_.spelling) &&
        !holds_long_value(cell) && std::ssize(row_.cells) > options_.operands()) {
      throw LayoutError{row_.text,
                        fmt::format("{} could be the {}, or just a number; choose with {}", which,
                                    operand, options_.column_options())};
    }
    return {column, true};
  }

  void check_kept(const Record& model) {
    if (!layout_.kept) return;
    const std::size_t kept = *layout_.kept;
    if (kept >= model.cells.size())
      throw LayoutError{model.text, fmt::format("there is no column {} to keep", kept + 1)};
    if (layout_.scalar && layout_.scalar->column == kept) {
      throw LayoutError{row_.text, fmt::format("--keep-column would copy {}, which holds the {}",
                                               layout_.name_column(kept), options_.scalar_name)};
    }
    // With no valid key in its place, the columns may have been given the wrong way round.
    if (!layout_.scalar || is_scalar(row_[layout_.scalar->column], options_.spelling))
      layout_.id_risk = risk_of(row_[kept]);
  }

  void measure_rows(const Record& model) {
    layout_.fewest_columns = model.count_filled();
    layout_.most_columns = model.cells.size();
    for (const std::optional<Choice>& choice : {layout_.point, layout_.scalar}) {
      if (choice) layout_.fewest_columns = std::max(layout_.fewest_columns, choice->column + 1);
    }
  }

  void measure_preamble() {
    const Record* const underline = header_ != nullptr ? head_.underline_of(*header_) : nullptr;
    std::int64_t titles = 0;
    layout_.preamble_size = head_.start;
    for (const Record& record : head_.above) {
      // Without a header, only words that stop short of the row's columns make a title.
      const bool is_title = head_.sample && !options_.has_header && record.cells.size() == 1 &&
                            row_.cells.size() > 1 && is_name(record[0]);
      if (header_ != nullptr ? &record > header_ && &record != underline : !is_title) break;
      layout_.preamble_size = record.text.data() + record.size - lines_.data();
      const bool is_frame = underline != nullptr && &record + 1 == header_ && is_rule(record.text);
      layout_.is_framed = layout_.is_framed || is_frame;
      titles += &record != header_ && &record != underline && !is_frame ? 1 : 0;
    }
    if (titles > 0) layout_.note = "skipped " + counted(titles, "title row");
    if (header_ == nullptr) return;
    layout_.header = trim(header_->text);
    layout_.note += titles > 0 ? " and 1 header row" : "skipped 1 header row";
    if (underline != nullptr) layout_.note += " with its underline";
    layout_.is_header_in_doubt =
        underline == nullptr && names_ == nullptr && !options_.has_header &&
        !header_->any_cell([](std::string_view name) { return hint_of(name) > Hint::hash; });
  }

  std::string_view lines_;
  const Head& head_;
  const ReadOptions& options_;
  const Record& row_;
  const Record* header_ = nullptr;
  const Record* names_ = nullptr;  ///< The header, or a comment that stands for one.
  Layout layout_;
};

}  // namespace

std::string Layout::name_column(std::size_t column) const {
  const bool is_named = column < names.size() && !names[column].empty();
  return fmt::format("column {}{}", column + 1, is_named ? " (\"" + names[column] + "\")" : "");
}

std::optional<Layout> find_layout(std::string_view lines, bool is_complete,
                                  const ReadOptions& options) {
  const std::optional<Head> head = find_head(lines, is_complete, options);
  if (!head) return std::nullopt;
  if (head->sample || !head->above.empty()) return Finder(lines, *head, options).find(is_complete);
  return Layout{.preamble_size = lines.size()};
}

}  // namespace griffin::cli
