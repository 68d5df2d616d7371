// An operation's description is all that the library needs to check, run and verify it.
#include <numeric>
#include <random>

#include "ec/ops/keys_from_seeds.h"
#include "ec/run/call.h"
#include "ec/run/chunks.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

enum class TopBytes : std::uint8_t { none, one, each };

/// Rows that repeat after a prime number of them, of which the second has no valid key.
class SeedCall {
 public:
  SeedCall(std::int64_t rows, TopBytes top, const Route& route, ec::Format format)
      : options{.format = format, .devices = {route.compute}, .constant_time = route.constant_time},
        rows_(rows),
        top_(top),
        seeds_(draw(rows, ec::kSeedSize), route, 1),
        top_bytes_(draw(rows, 1), route, 3),
        out_(Bytes(rows * ec::point_size(format), GuardedBuffer::kPoison), route, 0),
        checksums_(Bytes(rows, GuardedBuffer::kPoison), route, 0),
        status_(Bytes(rows, GuardedBuffer::kPoison), route, 0) {}

  std::vector<std::optional<ConstTensorView>> operands() {
    std::optional<ConstTensorView> top;
    if (top_ != TopBytes::none) top = top_bytes_.view(top_ == TopBytes::one ? Dims{} : Dims{rows_});
    return {seeds_.view({rows_, ec::kSeedSize}), top,
            out_.view({rows_, ec::point_size(options.format)}), checksums_.view({rows_}),
            status_.view({rows_})};
  }

  void check(const Workspace& workspace = {}) {
    ec::call(ec::kKeysFromSeeds, operands(), options, workspace);
    const Results expected = Example({.scalars = scalars()}).resized(rows_).expected;
    const Bytes keys = expected.in(options.format);
    const std::int64_t size = ec::point_size(options.format);
    Bytes sums;
    Bytes statuses;
    for (std::int64_t row = 0; row < rows_; ++row) {
      sums.push_back(std::accumulate(&keys[row * size], &keys[row * size] + size, 0));
      statuses.push_back(static_cast<std::uint8_t>(expected.status[row]));
    }
    EXPECT_TRUE(out_.read() == keys);
    EXPECT_TRUE(checksums_.read() == sums);
    EXPECT_TRUE(status_.read() == statuses);
  }

  ec::Options options;

 private:
  static constexpr std::int64_t kPeriod = 211;

  static Bytes draw(std::int64_t rows, int width) {
    std::mt19937 random(width);
    Bytes bytes(rows * width);
    for (std::int64_t i = 0; i < std::ssize(bytes); ++i) {
      bytes[i] = i >= kPeriod * width ? bytes[i - kPeriod * width] : i / width == 1 ? 0 : random();
    }
    return bytes;
  }

  [[nodiscard]] Bytes scalars() const {
    const Bytes seeds = draw(kPeriod, ec::kSeedSize);
    const Bytes tops = draw(kPeriod, 1);
    Bytes scalars;
    for (int row = 0; row < kPeriod; ++row) {
      for (int i = 0; i < 32; ++i) scalars.push_back(seeds[row * 5 + i % 5]);
      if (top_ != TopBytes::none) scalars.end()[-32] = tops[top_ == TopBytes::one ? 0 : row];
    }
    return scalars;
  }

  std::int64_t rows_;
  TopBytes top_;
  Operand seeds_, top_bytes_, out_, checksums_, status_;
};

using EcNewOperation = RouteTest;
GRIFFIN_ON_ROUTES(EcNewOperation, kCpu, kCpuVariableTime, kCuda, kCudaPageable, kCudaPinned);

TEST_P(EcNewOperation, TakesEveryShapeOfOperand) {
  for (const TopBytes top : {TopBytes::none, TopBytes::one, TopBytes::each}) {
    SeedCall call(300, top, route(), kFormats[static_cast<int>(top)]);
    if (route().operands.is_cpu()) call.options.verify = ec::Verify::all;
    call.check();
  }
}

TEST_P(EcNewOperation, ReusesItsTemporariesInALargeBatch) {
  SeedCall(route().compute.is_cpu() ? 66'001 : 2'200'001, TopBytes::each, route(), kFormats[0])
      .check();
}

TEST_P(EcNewOperation, StaysWithinTheLeastWorkspaceAndWipesIt) {
  SeedCall call(300, TopBytes::each, route(), kFormats[1]);
  const ec::Route way{&ec::kKeysFromSeeds, route().operands, route().compute,
                      ec::timing_of(ec::kKeysFromSeeds, call.options)};
  const std::int64_t size = ec::scratch_need(way, 300).least;
  GuardedBuffer workspace(size, route().compute);
  call.check({workspace.data(), size, route().compute});
  EXPECT_TRUE(is_wiped(workspace));
}

TEST(EcNewOperationOnTheHost, IsSharedAmongDevices) {
  SeedCall call(3000, TopBytes::one, kCpu, kFormats[0]);
  call.options.devices = {Device::cpu(), Device::cpu()};
  call.check();
}

TEST(EcNewOperationOnTheHost, HasItsArgumentsCheckedByName) {
  SeedCall call(10, TopBytes::each, kCpu, kFormats[0]);
  const auto with_shape = [&](int column, const Dims& shape) {
    auto operands = call.operands();
    const ConstTensorView view = operands[column].value();
    operands[column] = ConstTensorView(view.data, DType::uint8, shape);
    return [operands] { ec::call(ec::kKeysFromSeeds, operands, {}); };
  };
  EXPECT_THAT(with_shape(0, {5}),
              fails_with("keys_from_seeds: seeds has shape [5], but must have [rows, 5]"));
  EXPECT_THAT(with_shape(0, {10, 4}), fails_with("seeds has shape [10, 4]"));
  EXPECT_THAT(with_shape(1, {9}), fails_with("top_bytes has shape [9]"));
  EXPECT_THAT(with_shape(3, {10, 1}), fails_with("checksums has shape [10, 1]"));
}

}  // namespace
}  // namespace griffin::test
