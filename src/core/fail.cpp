#include "core/fail.h"

#include "griffin/error.h"

namespace griffin::core {

void throw_error(std::string_view operation, std::string_view message) {
  throw Error(fmt::format("{}: {}", operation, message));
}

}  // namespace griffin::core
