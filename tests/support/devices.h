/// Running one test on every back end. A test that needs a GPU has "cuda" or "Cuda" in its name,
/// which is how `make gpu-check` finds it.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>
#include <string>

#include "griffin/device.h"
#include "griffin/error.h"

namespace griffin {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(Device device, std::ostream* out) {
  *out << (device.is_cpu() ? "cpu" : "cuda");
}

namespace test {

/// For SetUp: skips the test if `device` is absent, or fails it under GRIFFIN_REQUIRE_GPU=1.
void skip_without(Device device);

/// Whether the driver compiles every kernel from its PTX.
bool runs_ptx_only();

/// For SetUp: as `skip_without`, and also skips where a GPU can multiply no matrices.
void skip_without_products(Device device);

/// Name the suite Cuda...
class CudaTest : public testing::Test {
 protected:
  static constexpr Device kGpu = Device::cuda();
  void SetUp() override { skip_without(kGpu); }
};

/// Instantiate it with GRIFFIN_ON_EVERY_DEVICE.
class DeviceTest : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override { skip_without(device()); }
  static Device device() { return GetParam(); }
};

/// Matches a callable that throws an Error whose message contains `text`.
inline auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

/// Matches a callable that throws an Error with this code.
inline auto fails_as(ErrorCode code) {
  return testing::Throws<Error>(testing::Property(&Error::code, code));
}

}  // namespace test
}  // namespace griffin

#define GRIFFIN_ON_EVERY_DEVICE(suite)                                                           \
  INSTANTIATE_TEST_SUITE_P(, suite,                                                              \
                           testing::Values(::griffin::Device::cpu(), ::griffin::Device::cuda()), \
                           testing::PrintToStringParamName())
