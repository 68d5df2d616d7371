#include <cmath>

#include "nn/elementwise/table.h"

namespace griffin::test {
namespace {

using reference::random_matrix;

class Variance : public RowTest {
 protected:
  static HostMatrix result_of(const TensorView& x, std::int64_t ddof = 1,
                              DType dtype = DType::float32, const Workspace& workspace = {}) {
    const auto out = PlacedTensor::output(dtype, 1, 1, device());
    nn::variance(x, {out.view().data, dtype, {}, device()}, {ddof}, workspace);
    return out.read();
  }

  static double value_of(const Values& x, std::int64_t ddof = 1) {
    return result_of(PlacedTensor(matrix_of(DType::float32, x), device()).view(), ddof).row(0)[0];
  }

  static std::string mismatches(const HostMatrix& x, DType dtype = DType::float32) {
    const auto expected = reference::row::variance(values_of(x), x.rows * x.columns, 1, dtype);
    return reference::find_mismatches(result_of(PlacedTensor(x, device()).view(), 1, dtype),
                                      {{expected}});
  }
};
GRIFFIN_ON_EVERY_BACKEND(Variance);

TEST_P(Variance, MatchesFloat64) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t count : {2, 7, 257, 2049, 8192, 14341, 100003}) {
      const HostMatrix x = random_matrix(dtype, 1, count, 2, count);
      EXPECT_EQ(mismatches(x), "") << count;
      EXPECT_EQ(mismatches(x, dtype), "") << count;
    }
  }
}

TEST_P(Variance, IsZeroWithTooFewElements) {
  EXPECT_EQ(value_of({}), 0);
  EXPECT_EQ(value_of({}, 0), 0);
  EXPECT_EQ(value_of({3}), 0);
  EXPECT_EQ(value_of({3}, 0), 0);
  EXPECT_EQ(value_of({3, 5}, 2), 0);
  EXPECT_EQ(value_of({3, 5}), 2);
}

TEST_P(Variance, IsStableAtALargeMean) {
  EXPECT_EQ(value_of({40000, 40001, 40002, 40003}, 0), 1.25);
  EXPECT_EQ(value_of(Values(70001, 1234567.875)), 0);
  Values x = random_matrix(DType::float32, 1, 70001, 1, 1).row(0);
  for (double& value : x) value += 1e6;
  EXPECT_EQ(mismatches(matrix_of(DType::float32, x)), "");
  x[0] = 0;  // The origin of the sums is now the one element far from the mean.
  EXPECT_EQ(mismatches(matrix_of(DType::float32, x)), "");
}

TEST_P(Variance, IsNanIfAnElementIsNotFinite) {
  allow_nan();
  for (const double bad : {std::nan(""), HUGE_VAL}) {
    Values x(40000, 1);
    x[33333] = bad;
    EXPECT_THAT(value_of(x), testing::IsNan());
  }
}

TEST_P(Variance, GivesTheSameBitsOnEveryRunAndForEveryView) {
  const HostMatrix x = random_matrix(DType::float32, 193, 264, 1, 1);
  const PlacedTensor dense(x, device());
  const HostMatrix first = result_of(dense.view());
  for (int run = 0; run < 10; ++run) EXPECT_TRUE(result_of(dense.view()).bytes == first.bytes);
  for (const Placement& placement : kOddPlacements) {
    EXPECT_TRUE(result_of(PlacedTensor(x, device(), placement).view()).bytes == first.bytes)
        << placement.name;
  }
}

TEST_P(Variance, StaysWithinItsWorkspace) {
  const PlacedTensor x(random_matrix(DType::float32, 1, 50000, 1, 1), device());
  const std::int64_t size = nn::variance_workspace_size(50000, DType::float32, device());
  GuardedBuffer memory(size, device());
  EXPECT_TRUE(result_of(x.view(), 1, DType::float32, {memory.data(), size, device()}).bytes ==
              result_of(x.view()).bytes);
  EXPECT_EQ(std::ssize(memory.read()), size);  // Reading checks the guards.
  if (device().is_cpu()) return;
  EXPECT_THAT(
      [&] {
        result_of(x.view(), 1, DType::float32, {memory.data(), size - 1, device()});
      },
      fails_with("variance: workspace has"));
}

}  // namespace
}  // namespace griffin::test
