// The kernels against float64. This file is also built for the card: it is C++17, and knows nothing
// of the model.
#include <cstdint>
#include <tuple>

#include "device_array.h"
#include "gcu.h"
#include "launch.h"

namespace griffin::gcu {
namespace {

constexpr double kRounding = 0x1p-24;
constexpr int kLargest = 10'000'000;

class GcuResults : public testing::Test {
 protected:
  void SetUp() override {
    void* probe = nullptr;
    if (topsMalloc(&probe, 4) != topsSuccess) GTEST_SKIP() << "There is no GCU";
    ASSERT_EQ(topsFree(probe), topsSuccess);
  }
};

/// Uniform within `spread` of `mean`.
Floats random_floats(int count, float mean, float spread, std::uint64_t seed = 1) {
  Floats values(count);
  for (float& value : values) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    value = mean + spread * (static_cast<float>(seed >> 40) * 0x1p-23F - 1);
  }
  return values;
}

/// 0, 1, the edges of the vector loops, each size at which the plan changes with its neighbours,
/// and the largest. Bisection finds the changes, since a plan that has been left never comes back.
std::vector<int> sizes_for(SpanPlan (*planner)(int)) {
  const auto choices = [&](int count) {
    const SpanPlan plan = planner(count);
    return std::tuple(plan.elements.blocks, plan.elements.threads, plan.tiling.buffers);
  };
  std::vector<int> sizes{0, 1, 2, 31, 32, 33, 255, 256, 257, kLargest};
  for (int low = 0; choices(low) != choices(kLargest); ++low) {
    for (int high = kLargest; high - low > 1;) {
      const int middle = (low + high) / 2;
      (choices(middle) == choices(low) ? low : high) = middle;
    }
    sizes.insert(sizes.end(), {low, low + 1, low + 2});
  }
  return sizes;
}

double silu(double x) { return x / (1 + std::exp(-x)); }

Floats silu_on_device(const Floats& x, int count) {
  const DeviceArray input(x.data(), count);
  const DeviceArray output(count);
  GCU_SILU(input.data(), output.data(), count);
  return output.read();
}

TEST_F(GcuResults, SiluMatchesFloat64AtEveryThreshold) {
  const Floats x = random_floats(kLargest, 0, 20);
  std::vector<double> expected(x.size());
  std::transform(x.begin(), x.end(), expected.begin(), silu);
  for (const int count : sizes_for(plan_silu)) {
    const Floats result = silu_on_device(x, count);
    for (int at = 0; at < count; ++at) {
      if (std::abs(result[at] - expected[at]) <= 8 * kRounding * std::abs(expected[at])) continue;
      FAIL() << "element " << at << " of " << count << " is " << result[at];
    }
  }
}

TEST_F(GcuResults, SiluSaturatesInVectorsAndInTheTail) {
  for (const int count : {1, 32}) {
    EXPECT_EQ(silu_on_device(Floats(count, 1e30F), count), Floats(count, 1e30F));
    EXPECT_EQ(silu_on_device(Floats(count, -1e30F), count), Floats(count, 0));
    EXPECT_TRUE(std::isnan(silu_on_device(Floats(count, NAN), count)[0]));
  }
}

float variance_on_device(const Floats& x, int count) {
  const DeviceArray input(x.data(), count);
  const DeviceArray output(1);
  GCU_VAR(input.data(), output.data(), count);
  return output.read()[0];
}

void expect_variance(const Floats& x, int count, float result) {
  double sum = 0;
  for (int at = 0; at < count; ++at) sum += x[at];
  const double mean = sum / std::max(count, 1);
  double deviations = 0;
  for (int at = 0; at < count; ++at) deviations += (x[at] - mean) * (x[at] - mean);
  const double expected = count <= 1 ? 0 : deviations / (count - 1);
  EXPECT_NEAR(result, expected, 0x1p-17 * expected) << count << " elements";
}

TEST_F(GcuResults, VarianceMatchesFloat64AtEveryThresholdAndAtAMeanOf40000) {
  for (const float mean : {0.0F, 40000.0F}) {
    const Floats x = random_floats(kLargest, mean, 1);
    for (const int count : sizes_for(plan_variance)) {
      expect_variance(x, count, variance_on_device(x, count));
    }
  }
}

TEST_F(GcuResults, VarianceSurvivesAStartFarFromTheMean) {
  for (const int count : {100'001, kLargest}) {
    Floats x = random_floats(count, 40000, 1);
    for (const int zeros : {1, plan_variance(count).tiling.tile}) {
      std::fill_n(x.begin(), zeros, 0);
      expect_variance(x, count, variance_on_device(x, count));
    }
  }
}

TEST_F(GcuResults, VarianceIsZeroForAConstantAndNanForANan) {
  Floats x(300'001, 40000.1F);
  EXPECT_EQ(variance_on_device(x, 300'001), 0);
  x[200'000] = NAN;
  EXPECT_TRUE(std::isnan(variance_on_device(x, 300'001)));
}

TEST_F(GcuResults, VarianceMergesThreadsThatHaveNoWork) {
  for (const int count : {0, 1, 600}) {
    const Floats x = random_floats(count, 40000, 1);
    const DeviceArray input(x);
    const DeviceArray output(1);
    launch_variance({partition_of(count, 1, 12, kGranule), {1, kGranule}}, input.data(),
                    output.data());
    expect_variance(x, count, output.read()[0]);
  }
}

/// Sums of products, and the sums of their magnitudes, which set the scale of their errors.
struct Sums {
  std::vector<double> values;
  std::vector<double> scales;
};

Sums product(const Sums& row, const Floats& matrix, int columns) {
  Sums sums{std::vector<double>(columns), std::vector<double>(columns)};
  for (std::size_t k = 0; k < row.values.size(); ++k) {
    for (int column = 0; column < columns; ++column) {
      sums.values[column] += row.values[k] * matrix[k * columns + column];
      sums.scales[column] += row.scales[k] * std::abs(matrix[k * columns + column]);
    }
  }
  return sums;
}

/// With `most_tile_rows`, the plan is not the entry point's.
void check_mlp(int rows, int hidden, int intermediate, int most_tile_rows = 0) {
  SCOPED_TRACE(testing::Message() << rows << " x " << hidden << " x " << intermediate);
  const float spread = 3 / std::sqrt(static_cast<float>(hidden + 1));
  const Floats gate = random_floats(hidden * intermediate, 0, spread, 2);
  const Floats up = random_floats(hidden * intermediate, 0, spread, 3);
  const Floats down = random_floats(hidden * intermediate, 0, 1, 4);
  const Floats x = random_floats(rows * hidden, 0, 1, 5);
  const DeviceArray on_device[] = {DeviceArray(gate), DeviceArray(up), DeviceArray(down),
                                   DeviceArray(x), DeviceArray(x.size())};
  const auto data = [&](int index) { return on_device[index].data(); };
  if (most_tile_rows == 0) {
    GCU_MLP(data(0), data(1), data(2), data(3), data(4), rows, hidden, intermediate);
  } else {
    launch_mlp(plan_mlp(rows, hidden, intermediate, most_tile_rows), data(0), data(1), data(2),
               data(3), data(4));
  }
  const Floats result = on_device[4].read();

  for (int row = 0; row < rows; ++row) {
    Sums input;
    for (int k = 0; k < hidden; ++k) {
      input.values.push_back(x[row * hidden + k]);
      input.scales.push_back(std::abs(input.values[k]));
    }
    const Sums gates = product(input, gate, intermediate);
    Sums inner = product(input, up, intermediate);
    for (int k = 0; k < intermediate; ++k) {
      const double activated = silu(gates.values[k]);
      inner.scales[k] =
          inner.scales[k] * std::abs(activated) + gates.scales[k] * std::abs(inner.values[k]);
      inner.values[k] *= activated;
    }
    const Sums expected = product(inner, down, hidden);
    for (int k = 0; k < hidden; ++k) {
      ASSERT_NEAR(result[row * hidden + k], expected.values[k], 4 * kRounding * expected.scales[k])
          << "row " << row << ", column " << k;
    }
  }
}

TEST_F(GcuResults, MlpMatchesFloat64AtTheEdgesOfEachDimension) {
  for (const int size : {0, 1, 31, 32, 33, kMlpSide - 1, kMlpSide, kMlpSide + 1}) {
    check_mlp(size, 5, 3);
    check_mlp(13, size, 37);
    check_mlp(13, 37, size);
  }
  check_mlp(1, 1, 1);
}

TEST_F(GcuResults, MlpMatchesFloat64AtEveryThreshold) {
  for (const int step : {-1, 0, 1}) {
    for (const int work : {4 * kKi, 32 * kKi, 256 * kKi, kMostThreads * kMostElementsAThread}) {
      check_mlp(32, 32, work / (32 * 32) + step);
    }
    for (const int threads : {4, 8, 12, 24}) check_mlp(threads + step, 353, 419);
    check_mlp(24 * kMlpSide + step, 33, 4096 / kMlpSide + 1);  // A second pass
  }
}

TEST_F(GcuResults, MlpMatchesFloat64WhereNoTileDivides) {
  check_mlp(173, 293, 331);
  check_mlp(3, 1103, 3023);    // 10M weights
  check_mlp(29, 161, 163, 1);  // Some threads have no rows in the last pass.
}

template <typename Call>
std::string error_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST_F(GcuResults, BadArgumentsAreNamed) {
  const DeviceArray array(1);
  float* some = array.data();
  EXPECT_EQ(error_of([&] { GCU_SILU(some, nullptr, -1); }), "GCU_SILU: n is -1, which is negative");
  EXPECT_EQ(error_of([&] { GCU_VAR(some, nullptr, 0); }), "GCU_VAR: out is null");
  EXPECT_EQ(error_of([&] { GCU_MLP(some, nullptr, nullptr, nullptr, nullptr, 1, 65536, 32768); }),
            "GCU_MLP: gate has 2147483648 elements, more than an int counts");
}

}  // namespace
}  // namespace griffin::gcu
