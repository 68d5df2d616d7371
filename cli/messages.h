#pragma once

#include <string_view>

namespace griffin::cli {

/// Writes a line to standard error. Long runs of hex digits are hidden, as they could be a key that
/// was typed in place of a file's name.
void print_message(std::string_view message);

/// Throws "name: cannot action: the reason in errno".
[[noreturn]] void fail_from_errno(std::string_view name, std::string_view action);

}  // namespace griffin::cli
