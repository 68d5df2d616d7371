// An interrupted call stops part of the way, however its work is shaped.
#include "core/interrupt.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <omp.h>

#include <cmath>
#include <numeric>
#include <thread>

#include "griffin/nn.h"
#include "nn/common/cpu/interrupts.h"

namespace griffin::test {
namespace {

constexpr std::int64_t kLong = 3 * nn::cpu::kWorkPerCheck;

TEST(Slices, CoverTheRangeInWholeGranules) {
  std::vector<std::int64_t> bounds{5};
  for (const core::Range slice : nn::cpu::Slices({5, 40}, nn::cpu::kWorkPerCheck / 10, 8)) {
    EXPECT_EQ(slice.begin, bounds.back());
    bounds.push_back(slice.end);
  }
  EXPECT_THAT(bounds, testing::ElementsAre(5, 21, 37, 40));
}

/// It has one thread, so that only the operator's own checks can stop it.
class NnInterrupt : public testing::Test {
 protected:
  static constexpr float kUnwritten = -7;

  ConstTensorView in(const Dims& shape) { return {input_.data(), DType::float32, shape}; }
  ConstTensorView indices(const Dims& shape) { return {zeros_.data(), DType::int32, shape}; }

  /// Ends at the last element of the buffer.
  TensorView out(const Dims& shape) {
    TensorView view(output_.data(), DType::float32, shape);
    view.data = output_.data() + (kLong - view.numel());
    return view;
  }

  template <class Call>
  void expect_stops(std::string_view name, const Call& call) {
    output_.back() = kUnwritten;
    EXPECT_THROW(call(), core::Interrupted) << name;
    EXPECT_EQ(output_.back(), kUnwritten) << name;
  }

  void SetUp() override {
    omp_set_num_threads(1);
    while (!core::poll_interrupt()) std::this_thread::sleep_for(core::kPollInterval);
  }

  void TearDown() override { omp_set_num_threads(threads_); }

 private:
  int threads_ = omp_get_max_threads();
  std::vector<float> input_ = std::vector<float>(kLong, 1);
  std::vector<std::int32_t> zeros_ = std::vector<std::int32_t>(kLong);
  std::vector<float> output_ = std::vector<float>(kLong);
  core::InterruptScope scope_{[] { return true; }};
};

TEST_F(NnInterrupt, StopsRowOperatorsOnManyRowsAndOnOne) {
  for (const Dims& shape : {Dims{kLong / 64, 64}, Dims{1, kLong}}) {
    SCOPED_TRACE(to_string(shape));
    expect_stops("silu", [&] { nn::silu(in(shape), out(shape)); });
    expect_stops("softmax", [&] { nn::softmax(in(shape), out(shape)); });
    expect_stops("rms_norm", [&] { nn::rms_norm(in(shape), {}, out(shape)); });
    expect_stops("layer_norm", [&] { nn::layer_norm(in(shape), {}, {}, out(shape)); });
    expect_stops("variance", [&] { nn::variance(in(shape), out({1})); });
    expect_stops("PackedWeight", [&] { return nn::PackedWeight(in(shape)); });
  }
}

TEST_F(NnInterrupt, StopsTokenOperators) {
  constexpr std::int64_t kTokens = kLong / 128;
  const Dims heads{1, 1, kTokens, 128};
  expect_stops("embedding", [&] {
    nn::embedding(indices({kTokens}), in({1, 128}), out({kTokens, 128}));
  });
  expect_stops("rope", [&] { nn::rope(in(heads), indices({1, kTokens}), in({64}), out(heads)); });
  std::vector<float> keys(kLong);
  expect_stops("append_kv", [&] {
    nn::append_kv(in(heads), in(heads), indices({1}), {keys.data(), DType::float32, heads},
                  out(heads));
  });
}

TEST_F(NnInterrupt, StopsAGemmThatIsLongInAnyDimension) {
  constexpr std::int64_t kSide = 1 << 16;
  for (const auto& [m, n, k] :
       {std::array<std::int64_t, 3>{kSide, 8, 8}, {8, kSide, 8}, {1, 1, kSide}}) {
    const ConstTensorView x = in({m, k});
    const ConstTensorView weight = in({n, k});
    const TensorView y = out({m, n});
    expect_stops("linear", [&] { nn::linear(x, weight, std::nullopt, y); });
  }
}

TEST_F(NnInterrupt, StopsAttentionWithinATileAndBetweenTiles) {
  for (const auto& [batch, queries, keys] :
       {std::array<std::int64_t, 3>{1, 1, 40000}, {1, 20, 40000}, {40000, 1, 1}}) {
    const Dims q{batch, 1, queries, 64};
    const ConstTensorView kv = in({batch, 1, keys, 64});
    expect_stops("attention", [&] { nn::attention(in(q), kv, kv, out(q)); });
  }
}

// Slices must not show in the result.
TEST(LongRows, AreNormalisedAsAWhole) {
  constexpr std::int64_t kColumns = nn::cpu::kWorkPerCheck + 1000;
  std::vector<float> x(kColumns, 1);
  std::fill(x.end() - 1000, x.end(), 3);
  std::vector<float> ramp(kColumns);
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  std::vector<float> y(kColumns);
  const auto view = [&](std::vector<float>& values) {
    return TensorView(values.data(), DType::float32, {kColumns});
  };
  const auto expect_row = [&](const auto& exact) {
    for (std::int64_t i = 0; i < kColumns; ++i) {
      const double value = exact(static_cast<double>(x[i]), static_cast<double>(ramp[i]));
      if (std::abs(y[i] - value) > 0x1p-18 * std::abs(value)) FAIL() << i << ": " << y[i];
    }
  };
  const double share = 1000.0 / kColumns;
  nn::softmax(view(x), view(y));
  expect_row([&](double value, double /*ramp*/) {
    return std::exp(value - 1) / (kColumns - 1000 + 1000 * std::exp(2));
  });
  nn::rms_norm(view(x), view(ramp), view(y), {.eps = 0});
  expect_row(
      [&](double value, double weight) { return value / std::sqrt(1 + 8 * share) * weight; });
  nn::layer_norm(view(x), view(ramp), view(ramp), view(y), {.eps = 0});
  expect_row([&](double value, double weight) {
    return ((value - 1 - 2 * share) / std::sqrt(4 * share * (1 - share)) + 1) * weight;
  });
}

}  // namespace
}  // namespace griffin::test
