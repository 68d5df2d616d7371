#pragma once

#include "cli/read/layout.h"

namespace griffin::cli {

/// The start of a text, as one separator divides it.
struct Head {
  char separator = kNoSeparator;
  std::size_t start = 0;  ///< After the opening remarks, or Excel's `sep=;` line.

  /// The first row with valid values, or failing that with damaged ones, or else in a comment.
  std::optional<Record> sample{};

  /// The records above it, down to the first that can be neither title nor header.
  std::vector<Record> above{};

  /// The last comment above the sample, as the row that it would be without its #.
  std::optional<Record> comment{};

  [[nodiscard]] const Record& row() const { return sample ? *sample : above.back(); }

  [[nodiscard]] bool has_as_wide(const Record& record) const {
    return std::ranges::any_of(
        above, [&](const Record& other) { return other.cells.size() == record.cells.size(); });
  }

  /// The rule under one of the records above, or null.
  [[nodiscard]] const Record* underline_of(const Record& record) const {
    return &record != &above.back() && is_rule((&record + 1)->text) ? &record + 1 : nullptr;
  }
};

/// Tries each separator, and takes the one that makes the most sense of the text. Returns nothing
/// if it needs more of a text that is not complete. Throws a LayoutError.
std::optional<Head> find_head(std::string_view lines, bool is_complete, const ReadOptions& options);

/// The column from 0 that an option gives by its position, unless it gives a name.
std::optional<std::size_t> position_in(const std::string& option);

/// The names that the options expect in the header.
std::vector<std::string> wanted_names(const ReadOptions& options);

/// The columns that have this name, in either case.
std::vector<std::size_t> columns_named(const Record& header, std::string_view name);

bool has_all_names(const Record& header, const std::vector<std::string>& names);

/// Which line, if any, names the columns. `values` are those that could hold the operands.
struct HeaderSearch {
  const Head& head;
  const ReadOptions& options;
  std::vector<std::size_t> values;

  /// One of the records above the row, or null. Throws a LayoutError if it could be a row too.
  [[nodiscard]] const Record* find() const;

  /// numpy.savetxt writes its header as a comment.
  [[nodiscard]] const Record* find_in_comment() const;

  /// Whether a row could also be a header of short labels, such as pandas' `0,1`. The `next` row
  /// may be null, and then the answer is yes if it would take that row to tell.
  [[nodiscard]] bool could_be_labels(const Record& first, const Record* next) const;
};

inline constexpr const char* kHeaderOrRow =
    "the line could be a header or a row; say which with --header or --no-header";

}  // namespace griffin::cli
