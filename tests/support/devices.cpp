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

bool runs_ptx_only() {
  const char* forced = std::getenv("CUDA_FORCE_PTX_JIT");
  return forced != nullptr && std::string_view(forced) == "1";
}

void skip_without_products(Device device) {
  if (device.is_cuda() && runs_ptx_only()) {
    GTEST_SKIP() << "cuBLASLt cannot start under CUDA_FORCE_PTX_JIT=1: its PTX is for later GPUs";
  }
  skip_without(device);
}

}  // namespace griffin::test
