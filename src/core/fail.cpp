#include "core/fail.h"

namespace griffin::core {

void throw_error(std::string_view operation, std::string_view message, ErrorCode code) {
  throw Error(code, fmt::format("{}: {}", operation, message));
}

}  // namespace griffin::core
