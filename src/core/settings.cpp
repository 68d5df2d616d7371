#include "core/settings.h"

#include <cstdlib>
#include <string_view>

namespace griffin::core {
namespace {

bool variable_is(const char* name, std::string_view expected) {
  const char* value = std::getenv(name);
  return value != nullptr && value == expected;
}

}  // namespace

Settings& settings() {
  static Settings current{.debug_log = variable_is("GRIFFIN_LOG", "debug"),
                          .check = variable_is("GRIFFIN_CHECK", "1"),
                          .portable = variable_is("GRIFFIN_PORTABLE", "1")};
  return current;
}

}  // namespace griffin::core
