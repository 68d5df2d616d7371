/// Why text was refused, in words that show none of it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/read/layout.h"

namespace griffin::cli {

/// For a record that has cells, but is no valid row.
std::string explain_row(const Record& record, const Layout& layout, const ReadOptions& options);

/// For a cell that `parse_point` refused.
std::string explain_point(std::string_view cell);

/// For more columns that could hold an operand than there are operands to place.
std::string explain_rivals(const std::vector<std::size_t>& columns, const Layout& layout,
                           const ReadOptions& options);

/// The options that place the operands.
std::string advise_columns(const ReadOptions& options);

}  // namespace griffin::cli
