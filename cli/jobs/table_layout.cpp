#include "cli/jobs/table_layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/read/looks.h"
#include "cli/read/values.h"

namespace griffin::cli {
namespace {

constexpr std::int64_t kMostTitles = 100;

std::vector<std::string> wanted_columns(const TableSpec& spec) {
  std::vector<std::string> wanted;
  for (const FieldSpec& field : spec.fields) wanted.push_back(field.column);
  if (spec.options.kept_column) wanted.push_back(*spec.options.kept_column);
  return wanted;
}

/// Empty unless the record has them all.
std::vector<std::size_t> place_columns(const Record& record, const std::vector<std::string>& wanted,
                                       std::int64_t line) {
  std::vector<std::size_t> places;
  for (const std::string& name : wanted) {
    const std::vector<std::size_t> found = record.columns_where([&](std::size_t column) {
      if (is_decimal(name))
        return std::to_string(column + 1) == name.substr(name.find_first_not_of('0'));
      return std::ranges::equal(unwrap(record[column]), trim(name), {}, to_lower, to_lower);
    });
    if (found.empty()) return {};
    if (found.size() > 1)
      throw Refusal{line, fmt::format("several columns are named '{}'; give a position", name)};
    places.push_back(found.front());
  }
  return places;
}

/// The layout by which this line has every wanted column. Spaces count only if no sign does.
std::optional<TableLayout> layout_by_line(std::string_view lines, bool is_final,
                                          const TableSpec& spec, std::int64_t line) {
  std::optional<TableLayout> found;
  const std::optional<char> given = spec.options.delimiter;
  for (const char separator : given ? std::string(1, *given) : ",;\t| ") {
    Record record;
    record.read(lines, separator, is_final);
    if (record.form != Record::Form::cells || (found && separator == ' ')) continue;
    std::vector<std::size_t> columns = place_columns(record, wanted_columns(spec), line);
    if (columns.empty()) continue;
    if (found)
      throw Refusal{line, "more than one sign could separate its columns; give --delimiter"};
    found = {.separator = separator,
             .columns = std::move(columns),
             .width = record.cells.size(),
             .filled_width = record.count_filled(),
             .header = std::string(record.text),
             .preamble_size = record.size,
             .row_size = record.size};
  }
  return found;
}

/// `start` is where the line that gave the layout begins.
TableLayout settled(TableLayout layout, std::string_view lines, std::size_t start, bool has_header,
                    std::int64_t line) {
  if (has_header && holds_key_digits(layout.header)) {
    throw Refusal{line, "it is a row and no header; leave out --header"};
  }
  layout.preamble_size = has_header ? start + layout.preamble_size : 0;
  if (!has_header) layout.header.clear();
  const std::string_view below = lines.substr(layout.preamble_size);
  layout.row_size = std::max<std::size_t>(end_of_line(below, 0), layout.row_size);
  return layout;
}

}  // namespace

std::optional<TableLayout> find_table_layout(std::string_view lines, bool is_final,
                                             const TableSpec& spec) {
  const std::vector<std::string> wanted = wanted_columns(spec);
  const bool by_name = !std::ranges::all_of(wanted, is_decimal);
  const std::string missing = fmt::format(
      "{} the columns '{}'", by_name ? "no header above this line has" : "this line does not have",
      fmt::join(wanted, "', '"));
  std::int64_t line = 0;
  std::int64_t titles = 0;
  Record record;
  for (std::size_t start = 0; start < lines.size(); start += record.size, ++line) {
    record.read(lines.substr(start), kNoSeparator, is_final);
    if (record.is_ignored() || is_rule(record.text)) continue;
    if (const auto layout = layout_by_line(lines.substr(start), is_final, spec, line)) {
      TableLayout whole =
          settled(*layout, lines, start, by_name || spec.options.has_header.value_or(false), line);
      whole.titles = titles;
      return whole;
    }
    // A quoted cell may run on into text that is yet to come.
    if (!is_final && record.text.find('"') != std::string_view::npos && lines.size() < kLongestLine)
      return std::nullopt;
    const bool may_be_title = by_name || spec.options.has_header == true;
    if (!may_be_title || holds_key_digits(record.text) || ++titles > kMostTitles)
      throw Refusal{line, missing};
  }
  if (!is_final) return std::nullopt;
  if (titles > 0) throw Refusal{line, missing};
  return TableLayout{};
}

bool is_decoration(const Record& record, const TableLayout& layout) {
  const std::string_view text = trim(record.text);
  const bool is_footer =
      text.starts_with('(') && (text.ends_with(" rows)") || text.ends_with(" row)"));
  return !layout.header.empty() && (text == trim(layout.header) || is_rule(text) || text == "```" ||
                                    (is_footer && !holds_key_digits(text)));
}

}  // namespace griffin::cli
