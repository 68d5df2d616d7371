#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/read/options.h"
#include "cli/read/record.h"

namespace griffin::cli {

/// The start of a text, as one separator divides it.
struct Head {
  char separator = kNoSeparator;
  std::size_t start = 0;  ///< After Excel's `sep=;` line.

  /// The first row with valid values, or failing that with damaged ones, or else in a comment.
  std::optional<Record> sample;

  /// The records above it, down to the first that can be neither title nor header.
  std::vector<Record> above;

  /// The last comment above the sample, as the row that it would be without its #.
  std::optional<Record> comment;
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

}  // namespace griffin::cli
