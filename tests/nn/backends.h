/// Running one test on every back end: each instruction set of the CPU, and both paths of a GPU.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/settings.h"
#include "griffin/tensor.h"
#include "nn/common/cpu/extensions.h"
#include "support/devices.h"

namespace griffin::test {

inline constexpr std::array kFloatTypes{DType::float32, DType::float16, DType::bfloat16};

struct Backend {
  std::string name;
  Device device;
  std::int64_t cpu_target = 0;  ///< One of Highway's.
  bool portable = false;
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const Backend& backend, std::ostream* out) { *out << backend.name; }

std::vector<Backend> all_backends();
std::vector<Backend> cpu_backends();

/// Whether Hopper's own kernels ought to run, judged without asking the library.
bool runs_hopper_code(Device device);

/// Instantiate it with GRIFFIN_ON_EVERY_BACKEND. A test may change the settings.
class BackendTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;
  void TearDown() override;
  /// The SetUp of an operator that needs no cuBLASLt.
  void set_up_without_products();
  static Device device() { return GetParam().device; }
  /// Under GRIFFIN_CHECK=1, a NaN in a result would be an error.
  static void allow_nan() { core::settings().check = false; }

 private:
  core::Settings settings_ = core::settings();
  int threads_ = 0;
  std::optional<nn::cpu::ExtensionLimit> extensions_;
};

/// A way to multiply pairs of bfloat16.
struct PairPath {
  std::string name;
  std::string kernel;  ///< As the debug log has it.
  nn::cpu::Extension extension;
  bool emulated;
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name.
inline void PrintTo(const PairPath& path, std::ostream* out) { *out << path.name; }

/// Those that are emulated, and those that this processor has.
std::vector<PairPath> pair_paths();

/// Instantiate it with GRIFFIN_ON_EVERY_PAIR_PATH. A test may change the settings.
class PairTest : public testing::TestWithParam<PairPath> {
 protected:
  void SetUp() override;
  void TearDown() override;
  static void allow_nan() { core::settings().check = false; }

 private:
  core::Settings settings_ = core::settings();
  nn::cpu::ExtensionLimit limit_{GetParam().extension, GetParam().emulated};
};

}  // namespace griffin::test

#define GRIFFIN_ON_EVERY_BACKEND(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::griffin::test::all_backends()), \
                           testing::PrintToStringParamName())

#define GRIFFIN_ON_EVERY_PAIR_PATH(suite)                                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::griffin::test::pair_paths()), \
                           testing::PrintToStringParamName())
