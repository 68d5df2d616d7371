// What is particular to the norms and softmax. elementwise/table_test.cpp has their shapes and
// views.
#include <cmath>
#include <limits>

#include "nn/elementwise/table.h"
#include "nn/reductions/cpu/kernels.h"

namespace griffin::test {
namespace {

using reference::random_matrix;

/// A GPU holds the first, reads the second again in packs, and the third by elements.
constexpr std::int64_t kWidths[] = {768, 16392, 1001};

using Norms = RowTest;
GRIFFIN_ON_EVERY_BACKEND(Norms);

TEST_P(Norms, LayerNormIsStableAtALargeMean) {
  const PlacedTensor x(matrix_of(DType::float32, {40000, 40001, 40002, 40003}), device());
  nn::layer_norm(x.view(), {}, {}, x.view(), {.eps = 0});
  const double unit = 1 / std::sqrt(1.25);
  EXPECT_THAT(x.read().row(0),
              testing::Pointwise(testing::DoubleNear(3e-7),
                                 {-1.5 * unit, -.5 * unit, .5 * unit, 1.5 * unit}));
  for (const std::int64_t width : kWidths) {
    Values values = random_matrix(DType::float32, 1, 2 * width, 1, 1).row(0);
    for (double& value : values) value += 1e5;
    values[width] = 0;  // The second row starts with an outlier.
    EXPECT_EQ(mismatches_of("layer_norm", matrix_of(DType::float32, values, 2), device()), "");
  }
}

TEST_P(Norms, TakeConstantRowsAndSquaresBeyondFloat16) {
  for (const auto* name : {"layer_norm", "rms_norm"}) {
    for (const DType dtype : kFloatTypes) {
      EXPECT_EQ(mismatches_of(name, matrix_of(dtype, Values(200, 0)), device()), "");
      EXPECT_EQ(mismatches_of(name, matrix_of(dtype, Values(200, 3.3)), device()), "");
      EXPECT_EQ(mismatches_of(name, random_matrix(dtype, 2, 200, 15000, 1), device()), "");
    }
  }
}

TEST_P(Norms, AFusedResidualGivesTheBitsOfAddAndThenNorm) {
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    for (const std::int64_t width : kWidths) {
      const RowOperands operands{random_matrix(dtype, 2, width, 1, 1)};
      RowOperands summed = operands;
      summed.x = PlacedOperands(operands, device()).result(row_operator("add"));
      for (const bool centred : {false, true}) {
        // As a model calls it: the sum replaces the residual, and the result replaces x.
        const PlacedOperands placed(operands, device(), centred ? kDense : kPadded);
        const RowViews v = placed.views(placed.x.view());
        const nn::NormOptions options{.residual = v.y, .residual_out = v.y};
        centred ? nn::layer_norm(v.x, v.weight, v.bias, v.out, options)
                : nn::rms_norm(v.x, v.weight, v.out, options);
        const RowOperator& alone = row_operator(centred ? "layer_norm" : "rms_norm");
        EXPECT_TRUE(placed.y.read().bytes == summed.x.bytes) << width;
        EXPECT_TRUE(placed.x.read().bytes == PlacedOperands(summed, device()).result(alone).bytes)
            << width;
      }
    }
  }
}

TEST_P(Norms, ANanSpoilsItsOwnRowAlone) {
  allow_nan();
  for (const auto* name : {"layer_norm", "rms_norm", "softmax"}) {
    Values values(48, 1);
    values[29] = std::nan("");
    const HostMatrix result =
        PlacedOperands({matrix_of(DType::float32, values, 3)}, device()).result(row_operator(name));
    EXPECT_THAT(result.row(0), testing::Each(testing::Not(testing::IsNan()))) << name;
    EXPECT_THAT(result.row(1), testing::Each(testing::IsNan())) << name;
    EXPECT_THAT(result.row(2), testing::Each(testing::Not(testing::IsNan()))) << name;
  }
}

using CpuNorms = RowTest;
INSTANTIATE_TEST_SUITE_P(, CpuNorms, testing::ValuesIn(cpu_backends()),
                         testing::PrintToStringParamName());

TEST_P(CpuNorms, WritingPastTheCachesChangesNoBitAtAnyAlignment) {
  const HostMatrix x = random_matrix(DType::float32, 1, 100, 1, 1);
  const auto* values = static_cast<const float*>(x.view().data);
  const auto result = [&](std::int64_t count, std::int64_t misalignment, bool past_caches) {
    GuardedBuffer out(count * 4, device(), misalignment * 4);
    nn::reductions::cpu_kernels().float32.normalise(
        values, count, {1, 2, 3, values, values, past_caches}, static_cast<float*>(out.data()));
    return out.read();
  };
  for (const std::int64_t count : {3, 64, 100}) {
    for (std::int64_t misalignment = 0; misalignment < 16; ++misalignment) {
      EXPECT_EQ(result(count, misalignment, true), result(count, 0, false));
    }
  }
}

using Softmax = RowTest;
GRIFFIN_ON_EVERY_BACKEND(Softmax);

TEST_P(Softmax, MaskedElementsAndWhollyMaskedRowsGiveZeros) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t width : kWidths) {
      Values values = random_matrix(dtype, 1, 2 * width, 1, 1).row(0);
      std::fill(values.begin(), values.end() - 5, -HUGE_VAL);
      EXPECT_EQ(mismatches_of("softmax", matrix_of(dtype, values, 2), device()), "");
    }
  }
}

TEST_P(Softmax, TakesTheWholeRangeOfFloat32) {
  constexpr double kMost = std::numeric_limits<float>::max();
  const Values values{kMost,  kMost,   -kMost,   0,       // The gap overflows.
                      -kMost, -kMost,  -kMost,   -kMost,  // The usual stand-in for a mask.
                      1e6,    1e6 + 1, 1e6 - 80, 1e6 - 200};
  EXPECT_EQ(mismatches_of("softmax", matrix_of(DType::float32, values, 3), device()), "");
  EXPECT_EQ(mismatches_of("softmax", random_matrix(DType::float32, 3, 4096, 25, 1), device()), "");
}

}  // namespace
}  // namespace griffin::test
