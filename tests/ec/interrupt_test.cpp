// Long calls stop when they are interrupted.
#include "core/interrupt.h"

#include <thread>

#include "ec/support/call.h"

namespace griffin::test {
namespace {

/// One scalar and one point for so many rows that no machine gets far before the first poll.
void expect_to_stop(decltype(&ec::multiply) function, ec::Options options) {
  constexpr std::int64_t kRows = 32 << 20;
  const Bytes scalar = to_bytes(random_numbers(1, 40));
  const Bytes point = points_of({7}, ec::Format::compressed);
  Buffer out(kRows * 33);  // Its pages are mostly never touched.
  Bytes status(kRows, GuardedBuffer::kPoison);

  ec::Options tightest = options;
  tightest.table_options.max_memory = options.devices[0].is_cpu() ? 1 << 20 : 1;
  const std::int64_t size = ec::workspace_size(kRows, Device::cpu(), tightest);
  std::optional<GuardedBuffer> scratch;
  if (size > 0) scratch.emplace(size, options.devices[0]);
  const Workspace workspace =
      scratch ? Workspace(scratch->data(), size, options.devices[0]) : Workspace();

  options.table_options.window = 8;
  const core::InterruptScope scope([] { return true; });
  EXPECT_THROW(function({point.data(), DType::uint8, {33}}, {scalar.data(), DType::uint8, {32}},
                        out.view(DType::uint8, {kRows, 33}), {status.data(), DType::uint8, {kRows}},
                        options, workspace, {}),
               core::Interrupted);
  EXPECT_EQ(status.back(), GuardedBuffer::kPoison);
  EXPECT_TRUE(!scratch || is_wiped(*scratch));
}

using EcInterrupt = RouteTest;
GRIFFIN_ON_ROUTES(EcInterrupt, kCpu, kCpuVariableTime, kCudaPageable);

TEST_P(EcInterrupt, StopsALargeCallAndWipesItsScratch) {
  ec::Options options{.devices = {route().compute}, .constant_time = route().constant_time};
  expect_to_stop(ec::multiply, options);
  options.verify = ec::Verify::all;
  expect_to_stop(ec::tweak_add, options);
  check(mixed_example(Operation::multiply).resized(100));
}

TEST_P(EcInterrupt, StopsEveryWorkerOfALargeCallAndBlamesNone) {
  testing::internal::CaptureStderr();
  expect_to_stop(ec::multiply, {.devices = {route().compute, Device::cpu()},
                                .constant_time = route().constant_time});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(EcTableInterrupt, StopsTheBuilding) {
  const core::InterruptScope scope([] { return true; });
  // So that the next check polls.
  core::check_interrupt();
  std::this_thread::sleep_for(2 * core::kPollInterval);
  EXPECT_THROW(ec::KeyTable(Device::cpu(), 1, {.window = 16}).build(), core::Interrupted);
}

}  // namespace
}  // namespace griffin::test
