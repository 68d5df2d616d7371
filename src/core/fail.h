#pragma once

#include <fmt/core.h>

#include <string_view>

namespace griffin::core {

/// Throws an Error that reads "operation: message".
[[noreturn]] void throw_error(std::string_view operation, std::string_view message);

template <class... Args>
[[noreturn]] void fail(std::string_view operation, fmt::format_string<Args...> format,
                       Args&&... args) {
  throw_error(operation, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace griffin::core
