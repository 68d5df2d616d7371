/// What is particular to lanes: exceptions in a single one, ragged packs, and the secrets' traces.
#include "ec/cpu/lanes/kernels.h"

#include <algorithm>

#include "core/settings.h"
#include "ec/cpu/backend.h"
#include "ec/run/tuning_case.h"
#include "ec/support/call.h"
#include "support/tuned.h"

namespace griffin::test {
namespace {

namespace lanes = ec::cpu::lanes;

class EcLanes : public RouteTest {
 protected:
  void SetUp() override {
    RouteTest::SetUp();
    if (lanes::kernels() == nullptr) GTEST_SKIP() << "no IFMA";
  }
};

constexpr Route kTwin{.name = "twin", .twin = true};
GRIFFIN_ON_ROUTES(EcLanes, kCpu, kCpuVariableTime, kTwin,
                  in_variable_time(kTwin, "twin_variable_time"));

/// Random rows, and every seventh an exception, so that those fall in all lanes. A logarithm of
/// zero gives an invalid point.
Example with_exceptions(Operation operation, int rows, int window) {
  const Number top = top_doubling_scalar(window);
  const std::vector<std::pair<Number, Number>> exceptions{
      {0, 7}, {9, 9},          {9, kN - 9}, {kN, 7},     {top, top},  {kN - top, top},
      {5, 0}, {kLambda, 3},    {0, 0},      {kN - 1, 1}, {2, kN - 1}, {kN - 2 * kLambda % kN, 1},
      {1, 1}, {kN - 2, kN - 2}};
  std::vector<Number> scalars = random_numbers(rows, 30);
  std::vector<Number> logarithms = random_numbers(rows, 31);
  for (int row = rows - 1, i = rows; row >= 0; row -= 7, ++i) {
    std::tie(scalars[row], logarithms[row]) = exceptions[i % exceptions.size()];
  }
  const bool has_points = operation != Operation::public_keys;
  return Example({operation, to_bytes(scalars),
                  has_points ? points_of(logarithms, ec::Format::compressed) : Bytes{}});
}

TEST_P(EcLanes, AreWhatACallRunsOn) {
  core::settings().debug_log = true;
  testing::internal::CaptureStderr();
  check(mixed_example(Operation::public_keys).resized(lanes::kLeastRows));
  core::settings().debug_log = false;
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr(route().twin ? "IFMA's twin field" : "IFMA field"));
}

// From 320 rows on, the additions are affine.
TEST_P(EcLanes, KeepExceptionsToTheirLanesInRaggedPacks) {
  const int window = route().constant_time ? lanes::SlicedWindow::kBits : 9;
  for (const Operation operation : {Operation::public_keys, Operation::tweak_add}) {
    for (const int rows : {4, 16, 97, 321}) {
      check(with_exceptions(operation, rows, window), kFormats[rows % 3], {.window = window});
    }
  }
  if (route().constant_time) check(with_exceptions(Operation::multiply, 95, window));
}

TEST_P(EcLanes, MultiplyByEveryTunedWindow) {
  if (route().constant_time) GTEST_SKIP() << "it is not tuned";
  std::vector<Number> scalars;
  for (int small = 1; small <= 4; ++small) {
    for (const Number& unit : std::vector<Number>{2, -2, 2 * kLambda, -2 * kLambda}) {
      scalars.push_back(mod(small * unit, kN));
    }
  }
  const Example example({Operation::multiply, to_bytes(scalars),
                         points_of(random_numbers(16, 32), ec::Format::compressed)});
  for (int window = 1; window < ec::kWidestPointWindow; ++window) {
    const Tuned tuned(Device::cpu(),
                      {{ec::case_of(ec::kMultiply, 16), {{ec::knob::kPointWindow, window}}}});
    check(example);
  }
}

TEST_P(EcLanes, StayWithinAnyWorkspaceAndWipeIt) {
  constexpr std::int64_t kPackBytes = lanes::kPackRows * lanes::kRowBytes;
  const Example example = mixed_example(Operation::public_keys).resized(50);
  for (const std::int64_t size : {kPackBytes - 1, kPackBytes, 3 * kPackBytes - 1}) {
    GuardedBuffer workspace(size, Device::cpu());
    Call call(example.batch, route());
    call.run({workspace.data(), size, Device::cpu()});
    call.expect(example.expected);
    EXPECT_TRUE(is_wiped(workspace));
  }
}

constexpr std::size_t kPaintedBytes = 3 * lanes::kStackBytes;
constexpr std::uint8_t kPaint = 0xa5;

/// Paints the stack below the caller, or else returns how far down the paint is gone, and how many
/// of the deepest bytes there are zeros.
[[gnu::noinline]] std::pair<std::size_t, std::size_t> visit_stack(bool paints) {
  std::array<volatile std::uint8_t, kPaintedBytes> frame;
  asm volatile("" : : "r"(frame.data()) : "memory");
  if (paints) std::ranges::fill(frame, kPaint);
  std::size_t deepest = 0;
  while (deepest < kPaintedBytes && frame[deepest] == kPaint) ++deepest;
  return {kPaintedBytes - deepest, std::count(frame.begin() + deepest, frame.end(), 0)};
}

TEST_P(EcLanes, UseLessStackThanIsWiped) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer moves frames";
#endif
  constexpr std::size_t kSignalFrame = 16 << 10;
  const Example example = mixed_example(Operation::multiply).resized(lanes::kPackRows);
  Bytes out(example.batch.rows() * point_size(ec::Format::compressed));
  std::vector<ec::Status> status(example.batch.rows());
  const ec::Multiplication job{.form = ec::Form::variable_base,
                               .point_format = example.batch.point_format,
                               .rows = example.batch.rows(),
                               .points = {example.batch.points.data()},
                               .scalars = {example.batch.scalars.data()},
                               .out = out.data(),
                               .status = status.data()};
  Buffer scratch(lanes::kPackRows * lanes::kRowBytes);
  visit_stack(true);
  lanes::kernels()->variable_base(job, lanes::kPointWindow, scratch.data());
  EXPECT_LT(visit_stack(false).first + kSignalFrame, lanes::kStackBytes);

  Call call(example.batch, route());
  visit_stack(true);
  call.run();
  EXPECT_GT(visit_stack(false).second, lanes::kStackBytes - 1024);
}

}  // namespace
}  // namespace griffin::test
