/// Throwing an Error that reads "operation: message". Without a code, it is an invalid argument.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "griffin/error.h"

namespace griffin::core {

[[noreturn]] void throw_error(std::string_view operation, std::string_view message,
                              ErrorCode code = ErrorCode::invalid_argument);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, std::string_view operation,
                       fmt::format_string<Args...> format, Args&&... args) {
  throw_error(operation, fmt::format(format, std::forward<Args>(args)...), code);
}

template <class... Args>
[[noreturn]] void fail(std::string_view operation, fmt::format_string<Args...> format,
                       Args&&... args) {
  throw_error(operation, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace griffin::core
