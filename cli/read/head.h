#pragma once

#include "cli/read/layout.h"

namespace griffin::cli {

/// The start of a text as one separator divides it, and its layout as far as that is known.
struct Head : Layout {
  std::string_view lines{};
  bool is_complete = false;

  /// The sample: the first row with valid values, or failing that with damaged ones, or else in a
  /// comment. With none, the last record above.
  Record row{};
  bool has_sample = false;

  /// The records above it, down to the first that can be neither title nor header.
  std::vector<Record> above{};

  /// The last comment above the sample, less its #. Then what names the columns, if anything does.
  Record names{};
  std::optional<std::size_t> named{};  ///< The record above that has the names in the options.
};

/// Tries each separator, and takes the one that makes the most sense of the text. Returns nothing
/// if it needs more of a text that is not complete. Throws a LayoutError.
std::optional<Head> find_head(Head head);

/// Settles the preamble and the names, given the columns that could hold the operands. Returns
/// false if it needs more text. Throws a LayoutError.
bool find_header(Head& head, const Columns& candidates);

/// The column from 0 that an option gives by its position, unless it gives a name.
std::optional<std::size_t> position_in(const std::string& option);

/// The columns that have this name, in either case.
Columns columns_named(const Record& header, std::string_view name);

}  // namespace griffin::cli
