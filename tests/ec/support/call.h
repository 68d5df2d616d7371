/// Running a batch through the public API, by every route that it can take.
#pragma once

#include <optional>
#include <ostream>
#include <string>

#include "ec/support/oracle.h"
#include "griffin/ec.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin::test {

inline constexpr std::array kOperations{Operation::public_keys, Operation::multiply,
                                        Operation::tweak_add};

struct Route {
  const char* name;
  Device operands{};
  Device compute{};
  bool pinned = false;
  bool portable = false;
  bool constant_time = true;
  bool twin = false;  ///< The kernels for IFMA run, on their plain twin.

  friend void PrintTo(const Route& route, std::ostream* out) { *out << route.name; }
};

inline constexpr Route kCpu{.name = "cpu"};
inline constexpr Route kCpuPortable{.name = "cpu_portable", .portable = true};
inline constexpr Route kCpuTwin{.name = "cpu_twin_portable", .portable = true, .twin = true};
inline constexpr Route kCuda{.name = "cuda", .operands = Device::cuda(), .compute = Device::cuda()};
inline constexpr Route kCudaPageable{.name = "cuda_pageable", .compute = Device::cuda()};
inline constexpr Route kCudaPinned{
    .name = "cuda_pinned", .compute = Device::cuda(), .pinned = true};

constexpr Route in_variable_time(Route route, const char* name) {
  route.name = name;
  route.constant_time = false;
  return route;
}

inline constexpr Route kCpuVariableTime = in_variable_time(kCpu, "cpu_variable_time");
inline constexpr Route kCpuPortableVariableTime =
    in_variable_time(kCpuPortable, "cpu_variable_time_portable");
inline constexpr Route kCudaVariableTime = in_variable_time(kCuda, "cuda_variable_time");
inline constexpr Route kCudaPageableVariableTime =
    in_variable_time(kCudaPageable, "cuda_variable_time_pageable");
inline constexpr Route kCudaPinnedVariableTime =
    in_variable_time(kCudaPinned, "cuda_variable_time_pinned");

/// A GuardedBuffer where the route keeps its operands. Pinned memory gets the same guards.
class Operand {
 public:
  Operand(const Bytes& contents, const Route& route, std::int64_t misalignment);

  [[nodiscard]] TensorView view(const Dims& shape);
  void write(const Bytes& contents);
  [[nodiscard]] Bytes read() const;

 private:
  std::optional<GuardedBuffer> guarded_;
  Buffer pinned_;
  std::int64_t start_;
  std::int64_t size_;
};

/// Whether every byte of a workspace is zero, or was never written.
bool is_wiped(const GuardedBuffer& workspace);

/// A batch's operands, with poisoned outputs.
class Call {
 public:
  /// `batch` must outlive the call. Verification is off, so that it hides no wrong row.
  Call(const Batch& batch, const Route& route, ec::Format format = ec::Format::compressed,
       std::int64_t misalignment = 0);

  void run(const Workspace& workspace = {}, StreamView stream = {});

  /// Compares every row and status, and checks the guards. The default stream must have seen the
  /// call, or else its own stream must be idle.
  void expect(const Results& expected) const;

  ec::Options options;
  Operand points, scalars, out, status;

 private:
  const Batch& batch_;
};

class RouteTest : public testing::TestWithParam<Route> {
 protected:
  void SetUp() override;
  void TearDown() override;

  static const Route& route() { return GetParam(); }

  /// Runs the example and compares its results.
  static void check(const Example& example, ec::Format format = ec::Format::compressed,
                    const ec::TableOptions& table_options = {});

 private:
  bool was_portable_ = false;
};

}  // namespace griffin::test

#define GRIFFIN_ON_ROUTES(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())
