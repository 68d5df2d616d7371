#include "core/log.h"

#include <cstdio>

namespace griffin::core {

void write_log(std::string_view operation, std::string_view message) {
  std::fputs(fmt::format("griffin: {}: {}\n", operation, message).c_str(), stderr);
}

void warn(std::string_view message) { write_log("warning", message); }

}  // namespace griffin::core
