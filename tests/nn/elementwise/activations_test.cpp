#include <bit>
#include <cmath>

#include "nn/elementwise/cpu/kernels.h"
#include "nn/elementwise/table.h"

namespace griffin::test {
namespace {

constexpr std::string_view kActivations[] = {"relu", "silu", "gelu", "gelu tanh"};

Values every_finite_value(DType dtype) {
  Values values;
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const auto bytes = std::bit_cast<std::array<std::byte, 2>>(static_cast<std::uint16_t>(bits));
    const double value = reference::decode(dtype, bytes.data());
    if (std::isfinite(value)) values.push_back(value);
  }
  return values;
}

class Activations : public RowTest {
 protected:
  static Values result_of(std::string_view name, DType dtype, const Values& x) {
    return PlacedOperands({matrix_of(dtype, x)}, device()).result(row_operator(name)).row(0);
  }
};
GRIFFIN_ON_EVERY_BACKEND(Activations);

TEST_P(Activations, AreWithinTheBoundAtEverySixteenBitValue) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const HostMatrix x = matrix_of(dtype, every_finite_value(dtype));
    for (const auto name : kActivations) EXPECT_EQ(mismatches_of(name, x, device()), "");
  }
}

TEST_P(Activations, AreWithinTheBoundInFloat32FromTailToTail) {
  Values values = every_finite_value(DType::bfloat16);  // Every magnitude.
  for (int i = -30000; i <= 30000; ++i) values.push_back(i * std::abs(i) * 1.234567e-7);
  const HostMatrix x = matrix_of(DType::float32, values);
  for (const auto name : kActivations) EXPECT_EQ(mismatches_of(name, x, device()), "");
}

TEST_P(Activations, KeepNanAndInfinity) {
  allow_nan();
  Values values;
  std::vector<testing::Matcher<double>> expected;
  for (int i = 0; i < 17; ++i) {  // Whole vectors, and three left over.
    values.insert(values.end(), {std::nan(""), HUGE_VAL, 0});
    expected.insert(expected.end(), {testing::IsNan(), HUGE_VAL, 0.0});
  }
  for (const DType dtype : kFloatTypes) {
    for (const auto name : kActivations) {
      EXPECT_THAT(result_of(name, dtype, values), testing::ElementsAreArray(expected)) << name;
    }
  }
}

TEST_P(Activations, TheTwoFormsOfGeluDiffer) {
  const double erf = result_of("gelu", DType::float32, {-2.7})[0];
  const double tanh = result_of("gelu tanh", DType::float32, {-2.7})[0];
  EXPECT_NEAR(erf, -0.00936083, 1e-7);
  EXPECT_NEAR(tanh - erf, 4.7e-4, 1e-5);
}

TEST_P(Activations, TakeATensorWithNoDimensions) {
  const PlacedTensor x(matrix_of(DType::float32, {1}), device());
  const TensorView scalar(x.view().data, DType::float32, {}, device());
  nn::silu(scalar, scalar);
  EXPECT_NEAR(x.read().row(0)[0], 0.7310586, 1e-6);
}

using CpuMaps = RowTest;
INSTANTIATE_TEST_SUITE_P(, CpuMaps, testing::ValuesIn(cpu_backends()),
                         testing::PrintToStringParamName());

TEST_P(CpuMaps, WritingPastTheCachesChangesNoBitAtAnyAlignment) {
  using enum nn::elementwise::Function;
  const HostMatrix operands = reference::random_matrix(DType::float32, 2, 100, 1, 1);
  const auto* x = static_cast<const float*>(operands.view().data);
  for (const auto function : {relu, silu, gelu, gelu_tanh, add, silu_mul}) {
    const auto result = [&](std::int64_t count, std::int64_t misalignment, bool past_caches) {
      GuardedBuffer out(count * 4, device(), misalignment * 4);
      nn::elementwise::cpu_kernels().map(function, x, x + 100, count,
                                         static_cast<float*>(out.data()), past_caches);
      return out.read();
    };
    for (const std::int64_t count : {3, 64, 100}) {
      for (std::int64_t misalignment = 0; misalignment < 16; ++misalignment) {
        EXPECT_EQ(result(count, misalignment, true), result(count, 0, false));
      }
    }
  }
}

}  // namespace
}  // namespace griffin::test
