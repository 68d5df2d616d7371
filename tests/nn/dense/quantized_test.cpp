// The operators on weights that are quantised already, against float64 on their values.
#include <limits>

#include "nn/backends.h"
#include "nn/common/cpu/extensions.h"
#include "nn/dense/quantized_case.h"
#include "nn/elementwise/rejection_test.h"
#include "testing/layer.h"

namespace griffin::test {
namespace {

using reference::exact_rows;
using reference::find_mismatches;
using reference::HostMatrix;
using reference::random_matrix;

class Quantized : public BackendTest {
 protected:
  static HostMatrix product(const HostMatrix& x, const nn::PackedWeight& weight,
                            const Placement& placement = kDense) {
    const auto out = PlacedTensor::output(x.dtype, x.rows, weight.shape()[0], device(), placement);
    nn::linear(PlacedTensor(x, device(), placement).view(), weight, std::nullopt, out.view());
    return out.read();
  }

  static TensorView as_vector(const PlacedTensor& row) {
    return {row.view().data, row.view().dtype, {row.view().shape[1]}, device()};
  }

  /// A GPU has kernels for each type, and the CPU only converts. So there the types take turns.
  std::vector<DType> dtypes() {
    if (device().is_cuda()) return {kFloatTypes.begin(), kFloatTypes.end()};
    return {kFloatTypes[turn_++ % kFloatTypes.size()]};
  }

 private:
  std::size_t turn_ = 0;
};

TEST_P(Quantized, KeepsItsValuesExactly) {
  for (const QuantizedFormat& format : kQuantizedFormats) {
    const QuantizedCase weight(format, 67, 301);
    const nn::PackedWeight packed = weight.pack(DType::bfloat16, device());
    EXPECT_EQ(find_mismatches(dequantized(packed), exact_rows(weight.expanded())), "")
        << format.name();
  }
}

TEST_P(Quantized, ServesAsAnEmbedding) {
  const std::vector<std::int64_t> ids{66, 0, 1, 64, 63, 0};
  Buffer placed(std::ssize(ids) * element_size(DType::int64), device());
  const TensorView rows = placed.view(DType::int64, {std::ssize(ids)});
  copy({ids.data(), DType::int64, rows.shape}, rows);
  for (const QuantizedFormat& format : kQuantizedFormats) {
    const QuantizedCase weight(format, 67, 136);
    for (const DType dtype : dtypes()) {
      const auto out =
          PlacedTensor::output(dtype, std::ssize(ids), weight.columns(), device(), kPadded);
      nn::embedding(rows, weight.pack(dtype, device()), out.view());
      auto expected = exact_rows(weight.expanded(), ids);
      for (reference::Row& row : expected) {
        for (reference::Value& value : row) value = reference::rounded(value, dtype);
      }
      EXPECT_EQ(find_mismatches(out.read(), expected), "") << format.name();
    }
  }
}

// A sum hides one wrong weight among many, and a row of the identity does not.
TEST_P(Quantized, EachWeightMeetsItsOwnActivation) {
  for (const QuantizedFormat& format : kQuantizedFormats) {
    const QuantizedCase weight(format, 8, 160);
    const std::int64_t k = weight.columns();
    for (const DType dtype : dtypes()) {
      const nn::PackedWeight packed = weight.pack(dtype, device());
      const HostMatrix factor = random_matrix(dtype, 1, 1, 1, 1);
      for (const std::int64_t tokens : {1, 34}) {
        for (std::int64_t first = 0; first < 34; first += tokens) {
          HostMatrix x{dtype, tokens, k};
          for (std::int64_t m = 0; m < tokens; ++m) {
            const std::int64_t column = (first + m) * 37 % k;
            std::ranges::copy(factor.bytes, &x.bytes[(m * k + column) * element_size(dtype)]);
          }
          EXPECT_EQ(
              find_mismatches(product(x, packed), weight.linear(exact_rows(x), dtype, device())),
              "")
              << format.name();
        }
      }
    }
  }
}

TEST_P(Quantized, LinearMatchesFloat64) {
  const std::pair<nn::Activation, reference::Activation> activations[] = {
      {nn::Activation::none, nullptr},
      {nn::Activation::silu, reference::row::silu},
      {nn::Activation::gelu, reference::row::gelu},
      {nn::Activation::gelu_tanh, reference::row::gelu_tanh},
      {nn::Activation::relu, reference::row::relu}};
  std::size_t turn = 0;
  for (const QuantizedFormat& format : kQuantizedFormats) {
    const QuantizedCase weight(format, 72, 320);
    for (const DType dtype : dtypes()) {
      const nn::PackedWeight packed = weight.pack(dtype, device());
      const HostMatrix bias = random_matrix(dtype, 1, 72, 1, 3);
      for (const std::int64_t tokens : {1, 3, 19}) {
        const HostMatrix x = random_matrix(dtype, tokens, weight.columns(), 1, 1);
        const HostMatrix residual = random_matrix(dtype, tokens, 72, 1, 4);
        const auto [activation, exact] = activations[turn++ % std::size(activations)];
        auto expected = weight.linear(exact_rows(x), dtype, device(), &bias);
        if (exact != nullptr) expected = reference::activated(expected, exact, dtype);
        const PlacedTensor out(residual, device());
        nn::linear(PlacedTensor(x, device()).view(), packed,
                   as_vector(PlacedTensor(bias, device())), out.view(),
                   {.activation = activation, .residual = out.view()});
        EXPECT_EQ(find_mismatches(out.read(), reference::plus(expected, residual)), "")
            << format.name() << ", " << tokens << " tokens of " << to_string(dtype);
      }
    }
  }
}

TEST_P(Quantized, TakesAnyShapeAndPlacement) {
  // M, N and K. The last has two bands of tokens, which three threads share.
  const std::array<std::int64_t, 3> shapes[] = {{1, 1, 1},  {2, 65, 33}, {1, 130, 129}, {5, 3, 0},
                                                {0, 8, 32}, {4, 0, 32},  {291, 66, 40}};
  std::size_t turn = 0;
  for (const auto [m, n, k] : shapes) {
    for (const std::size_t index : {0, 2, 4, 5}) {
      const QuantizedCase weight(kQuantizedFormats[index], n, k);
      const DType dtype = kFloatTypes[turn % kFloatTypes.size()];
      const Placement& placement = kOddPlacements[turn++ % 5];
      const HostMatrix x = random_matrix(dtype, m, k, 1, 1);
      EXPECT_EQ(find_mismatches(product(x, weight.pack(dtype, device()), placement),
                                weight.linear(exact_rows(x), dtype, device())),
                "")
          << kQuantizedFormats[index].name() << fmt::format(", {}x{}x{}", m, n, k);
    }
  }
}

TEST_P(Quantized, MlpsTakeAnyMixOfFormats) {
  // Of the gate, of `up` and of `down`.
  const std::array<std::size_t, 3> mixes[] = {
      {0, 0, 3}, {2, 2, 2}, {8, 8, 10}, {6, 6, 6}, {9, 1, 5}};
  for (const auto [gate_format, up_format, down_format] : mixes) {
    const QuantizedCase gate(kQuantizedFormats[gate_format], 256, 256, 1);
    const QuantizedCase up(kQuantizedFormats[up_format], 256, 256, 2);
    const QuantizedCase down(kQuantizedFormats[down_format], 256, 256, 3);
    for (const DType dtype : dtypes()) {
      const nn::PackedWeight packed_gate = gate.pack(dtype, device());
      const nn::PackedWeight packed_up = up.pack(dtype, device());
      const nn::PackedWeight packed_down = down.pack(dtype, device());
      for (const std::int64_t tokens : {1, device().is_cuda() ? 40 : 3}) {
        const HostMatrix x = random_matrix(dtype, tokens, 256, 1, 1);
        const auto ups = up.linear(exact_rows(x), dtype, device());
        const auto gated =
            reference::silu_mul(gate.linear(exact_rows(x), dtype, device()), ups, dtype);
        const PlacedTensor in_place(x, device());
        Buffer workspace(nn::swiglu_mlp_workspace_size(tokens, 256, 256, dtype, device()),
                         device());
        nn::swiglu_mlp(in_place.view(), packed_gate, packed_up, packed_down, in_place.view(),
                       workspace);
        EXPECT_EQ(find_mismatches(in_place.read(), down.linear(gated, dtype, device())), "")
            << kQuantizedFormats[gate_format].name() << ", " << to_string(dtype);

        const HostMatrix plain = reference::random_weight(dtype, 256, 256, 5);
        const auto out = PlacedTensor::output(dtype, tokens, 256, device());
        nn::ffn(PlacedTensor(x, device()).view(), packed_up, std::nullopt,
                PlacedTensor(plain, device()).view(), std::nullopt, out.view());
        const auto activated = reference::activated(ups, reference::row::gelu, dtype);
        EXPECT_EQ(find_mismatches(out.read(), reference::linear(activated, plain)), "");
      }
    }
  }
}

TEST_P(Quantized, ActivationsOfAnySizeSpoilOnlyTheirOwnToken) {
  allow_nan();
  const QuantizedCase weight(kQuantizedFormats[3], 8, 64);
  std::vector<float> values(std::size_t{6} * 64);
  for (std::size_t i = 0; i < values.size(); ++i) {
    // The largest of the third token's would round up to 2^15.
    const float sizes[] = {1e30F, 1e-25F, 0x1.fffffep0F, 0, 1, 1};
    values[i] = sizes[i / 64] * static_cast<float>(static_cast<int>(i % 5) - 2);
  }
  values[4 * 64 + 40] = std::numeric_limits<float>::quiet_NaN();
  values[5 * 64 + 1] = std::numeric_limits<float>::infinity();
  const HostMatrix x = float_matrix(6, 64, values);
  const HostMatrix out = product(x, weight.pack(DType::bfloat16, device()));
  const std::array<std::int64_t, 4> finite{0, 1, 2, 3};
  EXPECT_EQ(find_mismatches(out, weight.linear(exact_rows(x, finite), x.dtype, device()), finite),
            "");
  for (const double value : out.row(4)) EXPECT_TRUE(std::isnan(value));
  for (const double value : out.row(5)) EXPECT_FALSE(std::isfinite(value));
}

TEST_P(Quantized, OnTheCpuNeitherOtherTokensNorVnniChangeABit) {
  if (device().is_cuda()) return;
  using nn::cpu::Extension;
  for (const QuantizedFormat& format : kQuantizedFormats) {
    const nn::PackedWeight packed = QuantizedCase(format, 66, 256).pack(DType::float32, device());
    const auto product_of = [&](std::int64_t tokens, Extension last) {
      const nn::cpu::ExtensionLimit limit(last);
      return product(random_matrix(DType::float32, tokens, 256, 1, 1), packed);
    };
    const HostMatrix all = product_of(10, Extension::none);
    for (const std::int64_t tokens : {1, 2, 10}) {
      const HostMatrix some = product_of(tokens, Extension::avx512_vnni);
      for (std::int64_t m = 0; m < tokens; ++m) EXPECT_EQ(some.row(m), all.row(m)) << format.name();
    }
  }
}

GRIFFIN_ON_EVERY_BACKEND(Quantized);

TEST(QuantizedSize, IsTheBitsOfItsFormat) {
  const double bits[] = {4.5,    4.375,  4.1875, 8.5,   8.078125, 8.125,
                         8.0625, 8.0625, 4.625,  5.625, 6.5625};
  for (std::size_t i = 0; i < kQuantizedFormats.size(); ++i) {
    const QuantizedCase weight(kQuantizedFormats[i], 64, 512);
    EXPECT_EQ(weight.pack(DType::float16, Device::cpu()).size(), bits[i] * 64 * 512 / 8)
        << kQuantizedFormats[i].name();
  }
}

TEST(QuantizedValues, MayRepeatOneScale) {
  const std::uint8_t codes[] = {0, 128, 130, 255};
  const float scale = 0.25F;
  const nn::QuantizedValues values{
      .scheme = nn::Scheme::int8,
      .group = nn::kWholeRow,
      .codes = {codes, DType::uint8, {2, 2}, {1, 2}, Device::cpu()},
      .scales = {&scale, DType::float32, {2, 1}, {0, 0}, Device::cpu()}};
  const auto weight = nn::PackedWeight::from_quantized(values, DType::float32, Device::cpu());
  EXPECT_EQ(dequantized(weight).bytes, float_matrix(2, 2, {-32, 0.5, 0, 31.75}).bytes);
}

TEST(QuantizedValues, AreRefusedByName) {
  const auto refused = [](std::size_t format, const char* text,
                          const std::function<void(nn::QuantizedValues&)>& spoil) {
    const QuantizedCase weight(kQuantizedFormats[format], 2, 256);
    nn::QuantizedValues values = weight.values();
    spoil(values);
    GRIFFIN_EXPECT_ERROR(nn::PackedWeight::from_quantized(values, DType::float16, Device::cpu()),
                         text);
  };
  static constexpr std::int64_t kOnes = -1;
  static constexpr std::int64_t kZeros = 0;
  const auto repeat = [](ConstTensorView& view, const std::int64_t& bits) {
    view.data = &bits;
    for (int axis = 0; axis < view.shape.rank(); ++axis) view.strides[axis] = 0;
  };
  using Values = nn::QuantizedValues;
  refused(0, "codes holds 255 in row 0", [&](Values& v) { repeat(v.codes, kOnes); });
  refused(5, "codes has a NaN in row 0", [&](Values& v) { repeat(v.codes, kOnes); });
  refused(0, "nan at [0, 0]", [&](Values& v) { repeat(v.scales, kOnes); });
  refused(1, "zero_points holds 255", [&](Values& v) { repeat(v.zero_points.value(), kOnes); });
  refused(8, "group_scales holds 255", [&](Values& v) { repeat(v.group_scales.value(), kOnes); });
  refused(2, "group_indices holds -1", [&](Values& v) { repeat(v.group_indices.value(), kOnes); });
  refused(2, "over 128 columns in group 0",
          [&](Values& v) { repeat(v.group_indices.value(), kZeros); });
  refused(0, "group is 48", [](Values& v) { v.group = 48; });
  refused(0, "scales has shape [2, 8], but must have [2, 4]", [](Values& v) { v.group = 64; });
  refused(0, "codes is on cuda", [](Values& v) { v.codes.device = Device::cuda(); });
  refused(8, "q4_k needs minimums", [](Values& v) { v.minimums.reset(); });
  refused(8, "q4_k needs a multiple of 256", [](Values& v) { v.codes.shape[1] = 128; });
  refused(0, "int4 takes no minimums", [](Values& v) { v.minimums = v.scales; });
}

}  // namespace
}  // namespace griffin::test
