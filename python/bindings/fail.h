#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "griffin/error.h"

namespace griffin::python {

/// Refuses an argument as the library would, with "operation: message".
template <class... Args>
[[noreturn]] void fail(std::string_view operation, fmt::format_string<Args...> format,
                       Args&&... args) {
  throw Error(fmt::format("{}: {}", operation, fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace griffin::python
