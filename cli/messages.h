#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace griffin::cli {

/// Writes a line to standard error. Long runs of letters and digits are hidden, as they could be a
/// key that was typed in place of a file's name.
void print_message(std::string_view message);

/// As in "1 row" or "2 rows".
std::string counted(std::int64_t count, std::string_view thing);

}  // namespace griffin::cli
