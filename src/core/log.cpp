#include "core/log.h"

#include <cstdio>

namespace griffin::core {

void write_log(std::string_view operation, std::string_view message) {
  std::fputs(fmt::format("griffin: {}: {}\n", operation, message).c_str(), stderr);
}

}  // namespace griffin::core
