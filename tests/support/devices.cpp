#include "support/devices.h"

#include <cstdlib>
#include <string_view>

namespace griffin::test {

void skip_without(Device device) {
  try {
    device_info(device);
  } catch (const Error& absent) {
    const char* required = std::getenv("GRIFFIN_REQUIRE_GPU");
    if (required != nullptr && std::string_view(required) == "1") {
      FAIL() << "GRIFFIN_REQUIRE_GPU=1, but " << absent.what();
    }
    GTEST_SKIP() << absent.what();
  }
}

}  // namespace griffin::test
