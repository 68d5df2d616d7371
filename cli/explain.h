/// Why text was refused, in words that show none of it.
#pragma once

#include <string>
#include <string_view>

#include "cli/row.h"

namespace griffin::cli {

/// For a line whose row `parse_row` refused, or that is too long. `scalar_name` is what the user
/// calls the scalar.
std::string explain_line(std::string_view line, Columns columns, std::string_view scalar_name);

/// For a field that `parse_point` refused.
std::string explain_point(std::string_view field);

}  // namespace griffin::cli
