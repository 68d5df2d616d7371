// PackedWeight::quantize: how near its values come, and what it refuses.
#include <limits>

#include "nn/backends.h"
#include "nn/dense/quantized/quantizer.h"
#include "nn/dense/quantized_case.h"
#include "nn/elementwise/rejection_test.h"

namespace griffin::test {
namespace {

using reference::HostMatrix;

const std::vector<nn::QuantizeOptions> kQuantizeOptions{
    {nn::Scheme::int4}, {nn::Scheme::int4, 64, true},
    {nn::Scheme::int8}, {nn::Scheme::int8, nn::kWholeRow, true},
    {nn::Scheme::fp8},  {nn::Scheme::fp8, 128}};

class Quantizer : public BackendTest {
 protected:
  static HostMatrix round_trip(const HostMatrix& weight, const nn::QuantizeOptions& options,
                               const Placement& placement = kDense) {
    return dequantized(
        nn::PackedWeight::quantize(PlacedTensor(weight, device(), placement).view(), options));
  }
};

double largest_magnitude(std::span<const double> values) {
  return std::max(std::ranges::max(values), -std::ranges::min(values));
}

TEST_P(Quantizer, KeepsEachWeightWithinAStepAtAnyMagnitude) {
  const std::pair<DType, double> kinds[] = {{DType::float32, 1e-30},
                                            {DType::float32, 1e30},
                                            {DType::bfloat16, 0.02},
                                            {DType::float16, 1e4},
                                            {DType::float16, 1e-6}};
  for (const auto& [dtype, deviation] : kinds) {
    const HostMatrix weight = reference::random_matrix(dtype, 3, 150, deviation, 1);
    for (const nn::QuantizeOptions& options : kQuantizeOptions) {
      std::vector<reference::Row> expected = reference::exact_rows(weight);
      for (std::int64_t n = 0; n < weight.rows; ++n) {
        const double largest = largest_magnitude(weight.row(n));
        for (auto& [exact, tolerance] : expected[n]) {
          // The search may clip the extreme by a code, and the other side has one code fewer.
          tolerance = options.scheme == nn::Scheme::fp8
                          ? std::abs(exact) / 16 + largest / 448 * 0x1p-10
                          : largest / (options.scheme == nn::Scheme::int4 ? 4 : 64);
          tolerance += reference::smallest_step(dtype);
        }
      }
      EXPECT_EQ(reference::find_mismatches(round_trip(weight, options), expected), "")
          << to_string(options.scheme) << ", deviation " << deviation;
    }
  }
}

TEST_P(Quantizer, RoundsNoWeightUpToInfinity) {
  HostMatrix weight = reference::random_matrix(DType::float16, 64, 32, 1.5e4, 1);
  const std::uint16_t largest = 0x7bff;
  for (std::int64_t n = 0; n < weight.rows; ++n) std::memcpy(&weight.bytes[n * 64], &largest, 2);
  for (const nn::QuantizeOptions& options : kQuantizeOptions) {
    const HostMatrix values = round_trip(weight, options);
    for (std::int64_t n = 0; n < weight.rows; ++n)
      ASSERT_LT(largest_magnitude(values.row(n)), 65520) << to_string(options.scheme);
  }
}

TEST_P(Quantizer, BeatsRoundingToTheNearest) {
  const HostMatrix weight = reference::random_matrix(DType::bfloat16, 200, 32, 0.02, 1);
  for (const nn::Scheme scheme : {nn::Scheme::int4, nn::Scheme::int8}) {
    const HostMatrix values = round_trip(weight, {scheme});
    double ours = 0;
    double theirs = 0;
    for (std::int64_t n = 0; n < weight.rows; ++n) {
      const std::vector<double> exact = weight.row(n);
      const std::vector<double> rounded = values.row(n);
      // As in GGUF's Q4_0 and Q8_0.
      const double extreme = std::ranges::max(exact, {}, [](double w) { return std::abs(w); });
      const double scale = extreme / (scheme == nn::Scheme::int4 ? -8 : 127);
      const double top = scheme == nn::Scheme::int4 ? 7 : 127;
      for (std::size_t k = 0; k < exact.size(); ++k) {
        ours += std::pow(rounded[k] - exact[k], 2);
        theirs += std::pow(scale * std::min(std::round(exact[k] / scale), top) - exact[k], 2);
      }
    }
    EXPECT_LT(ours, 0.97 * theirs) << to_string(scheme);
  }
}

TEST_P(Quantizer, GivesTheBitsOfItsPlainSource) {
  const HostMatrix weight = reference::random_matrix(DType::bfloat16, 9, 200, 0.02, 1);
  for (const nn::QuantizeOptions& options : kQuantizeOptions) {
    const auto packed = nn::PackedWeight::quantize(
        PlacedTensor(weight, device(), kOddPlacements[4]).view(), options);
    const nn::Quantization format = packed.quantization().value();
    Buffer memory(nn::quantized::Planes(format, 9, 200).bytes);
    const nn::quantized::Planes planes(format, 9, 200, memory.data());
    std::vector<float> values;
    for (std::int64_t n = 0; n < 9; ++n) {
      const auto* row = reinterpret_cast<const core::BFloat16*>(weight.bytes.data()) + n * 200;
      for (std::int64_t group = 0; group < planes.groups; ++group)
        nn::quantized::quantize_group(row, n, group, planes);
      for (std::int64_t k = 0; k < 200; ++k) values.push_back(planes.value(n, k));
    }
    EXPECT_EQ(reference::find_mismatches(dequantized(packed),
                                         reference::exact_rows(float_matrix(9, 200, values))),
              "");
  }
}

TEST_P(Quantizer, KeepsZerosAndRefusesWhatIsNotFinite) {
  for (const nn::QuantizeOptions& options : kQuantizeOptions) {
    std::vector<float> values(80);
    const HostMatrix zeros = float_matrix(2, 40, values);
    EXPECT_EQ(reference::find_mismatches(round_trip(zeros, options), reference::exact_rows(zeros)),
              "");
    for (const float bad :
         {std::numeric_limits<float>::quiet_NaN(), -std::numeric_limits<float>::infinity()}) {
      values[79] = bad;
      GRIFFIN_EXPECT_ERROR(round_trip(float_matrix(2, 40, values), options),
                           "weight has an infinity or a NaN in row 1");
    }
    EXPECT_EQ(round_trip(HostMatrix{DType::float16, 0, 40}, options).rows, 0);
  }
}

GRIFFIN_ON_EVERY_BACKEND(Quantizer);

TEST(Fp8, RoundsToTheNearestAndTiesToEven) {
  using nn::quantized::search::narrow_fp8;
  for (int code = 0; code < 126; ++code) {
    const auto tie = static_cast<float>((decode_fp8(code) + decode_fp8(code + 1)) / 2);
    EXPECT_EQ(narrow_fp8(std::nextafter(tie, 0.0F)), code);
    EXPECT_EQ(narrow_fp8(tie), code + code % 2);
    EXPECT_EQ(narrow_fp8(-std::nextafter(tie, 1e9F)), 128 + code + 1);
  }
  EXPECT_EQ(narrow_fp8(1e9F), 126);
}

using QuantizeArguments = RejectionTest;

TEST_F(QuantizeArguments, AreRefusedByName) {
  using nn::PackedWeight;
  using nn::Scheme;
  const TensorView weight = tensor({4, 64});
  GRIFFIN_EXPECT_ERROR(PackedWeight::quantize(weight, {Scheme::q4_k}), "only int4, int8 and fp8");
  GRIFFIN_EXPECT_ERROR(PackedWeight::quantize(weight, {Scheme::int4, -32}), "group is -32");
  GRIFFIN_EXPECT_ERROR(PackedWeight::quantize(weight, {Scheme::fp8, {}, true}),
                       "fp8 takes no zero_points");
  GRIFFIN_EXPECT_ERROR(PackedWeight::quantize(weight, {Scheme::int8, {}, false, true}),
                       "fp8_activations needs fp8");
  GRIFFIN_EXPECT_ERROR(PackedWeight::quantize(tensor({4, 64}, DType::uint8), {}),
                       "weight is uint8");
  GRIFFIN_EXPECT_ERROR(nn::dequantize(PackedWeight(weight), tensor({4, 64})), "not quantised");
  const auto packed = QuantizedCase(kQuantizedFormats[0], 4, 64).pack(DType::float32, {});
  GRIFFIN_EXPECT_ERROR(nn::dequantize(packed, tensor({64, 4})), "out has shape [64, 4]");
}

}  // namespace
}  // namespace griffin::test
