#pragma once

#include <fmt/core.h>

#include <string_view>

#include "core/settings.h"

namespace griffin::core {

/// Writes "griffin: operation: message" to standard error.
void write_log(std::string_view operation, std::string_view message);

/// Writes "griffin: warning: message" to standard error, for a fault that the call survives.
void warn(std::string_view message);

/// Prints under GRIFFIN_LOG=debug. Pass sizes and choices, never a caller's data.
template <class... Args>
void log_debug(std::string_view operation, fmt::format_string<Args...> format, Args&&... args) {
  if (settings().debug_log) write_log(operation, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace griffin::core
