/// What the tests of fused operators share.
#pragma once

#include "nn/elementwise/table.h"
#include "testing/layer.h"

namespace griffin::test {

inline constexpr float kNormEps = 0.25F;  // Large enough to show.

/// Rows that are far from normalised, and a norm's weights.
struct NormedRows {
  HostMatrix x;
  HostMatrix weight;

  NormedRows(DType dtype, std::int64_t tokens, std::int64_t width, double deviation = 3)
      : x(reference::random_matrix(dtype, tokens, width, deviation, 11)),
        weight(reference::random_matrix(dtype, 1, width, 1, 12)) {}

  [[nodiscard]] std::vector<reference::Row> exact() const {
    std::vector<reference::Row> rows(x.rows);
    for (std::int64_t i = 0; i < x.rows; ++i)
      rows[i] = reference::row::rms_norm(x.row(i), weight.row(0), kNormEps, x.dtype);
    return rows;
  }
};

class FusionTest : public BackendTest {
 protected:
  /// The CPU has no fused kernel, and runs the same operators in every type.
  static std::vector<DType> types() {
    if (device().is_cpu()) return {DType::float32};
    return {kFloatTypes.begin(), kFloatTypes.end()};
  }

  static nn::PackedWeight packed(const HostMatrix& weight) {
    const PlacedTensor placed(weight, device());
    const nn::PackedWeight result(placed.view());
    synchronize(device());
    return result;
  }

  /// Replaces `weight` by random int4 values, which its type holds exactly.
  static nn::PackedWeight quantized(HostMatrix& weight, std::uint64_t seed = 4) {
    const Dims shape{weight.rows, weight.columns};
    const HostMatrix bits = reference::random_matrix(DType::float32, shape[0], shape[1], 1, seed);
    std::vector<std::byte> codes(shape[0] * shape[1]);
    for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = bits.bytes[4 * i + 1] & std::byte{15};
    const float scale = 0x1p-6F;
    const nn::PackedWeight result = nn::PackedWeight::from_quantized(
        {nn::Scheme::int4,
         nn::kWholeRow,
         {codes.data(), DType::uint8, shape},
         {&scale, DType::float32, {shape[0], 1}, {0, 0}, Device::cpu()}},
        weight.dtype, device());
    const PlacedTensor values(weight, device());
    nn::dequantize(result, values.view());
    weight = values.read();
    return result;
  }
};

}  // namespace griffin::test
