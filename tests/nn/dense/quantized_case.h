/// Random quantised weights of every format, and the float64 results of products with them.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "griffin/nn/dense.h"
#include "nn/placed_tensor.h"
#include "testing/reference.h"

namespace griffin::test {

struct QuantizedFormat {
  nn::Scheme scheme;
  std::int64_t group;
  DType scale_dtype = DType::float16;
  bool zero_points = false;
  bool shuffled = false;  ///< With group indices.
  bool fp8_activations = false;

  [[nodiscard]] bool is_k_quant() const { return scheme >= nn::Scheme::q4_k; }

  [[nodiscard]] std::string name() const {
    return fmt::format("{}, group {}, {} scales, zero points {}, shuffled {}, fp8 activations {}",
                       to_string(scheme), group, to_string(scale_dtype), zero_points, shuffled,
                       fp8_activations);
  }
};

inline const std::vector<QuantizedFormat> kQuantizedFormats{
    {nn::Scheme::int4, 32},
    {nn::Scheme::int4, 64, DType::bfloat16, true},
    {nn::Scheme::int4, 128, DType::float16, true, true},
    {nn::Scheme::int8, 32, DType::bfloat16},
    {nn::Scheme::int8, nn::kWholeRow, DType::float32, true},
    {nn::Scheme::fp8, 128, DType::bfloat16},
    {nn::Scheme::fp8, nn::kWholeRow, DType::float32},
    {nn::Scheme::fp8, nn::kWholeRow, DType::float32, false, false, true},
    {nn::Scheme::q4_k, 32},
    {nn::Scheme::q5_k, 32},
    {nn::Scheme::q6_k, 16}};

inline double decode_fp8(int code) {
  const int exponent = code >> 3 & 15;
  const double size = std::ldexp(code % 8 + (exponent == 0 ? 0 : 8), std::max(exponent, 1) - 10);
  return code < 128 ? size : -size;
}

inline reference::HostMatrix float_matrix(std::int64_t rows, std::int64_t columns,
                                          const std::vector<float>& values) {
  reference::HostMatrix matrix{DType::float32, rows, columns};
  std::copy_n(reinterpret_cast<const std::byte*>(values.data()), matrix.bytes.size(),
              matrix.bytes.data());
  return matrix;
}

class QuantizedCase {
 public:
  /// A K-quant rounds `columns` up to whole super-blocks.
  QuantizedCase(const QuantizedFormat& format, std::int64_t rows, std::int64_t columns,
                unsigned seed = 1)
      : format_(format),
        rows_(rows),
        columns_(format.is_k_quant() ? (columns + 255) / 256 * 256 : columns),
        group_(format.group == nn::kWholeRow ? std::max<std::int64_t>(columns_, 1) : format.group),
        groups_((columns_ + group_ - 1) / group_),
        random_(seed) {
    const nn::Scheme scheme = format.scheme;
    const bool is_byte = scheme == nn::Scheme::int8 || scheme == nn::Scheme::fp8;
    levels_ = is_byte                      ? 256
              : scheme == nn::Scheme::q6_k ? 64
              : scheme == nn::Scheme::q5_k ? 32
                                           : 16;
    codes_ = random_bytes(columns_, levels_);
    if (scheme == nn::Scheme::fp8) {
      for (std::uint8_t& code : codes_) code -= static_cast<int>(code % 128 == 127);
    }
    zero_points_ = random_bytes(groups_, std::min(levels_ + 1, 256));
    group_scales_ = random_bytes(groups_, scheme == nn::Scheme::q6_k ? 256 : 64);
    group_minimums_ = random_bytes(groups_, 64);
    const double deviation =
        2 / std::sqrt(static_cast<double>(columns_ + 1)) / (format.is_k_quant() ? 40 : 1);
    const std::int64_t scales = format.is_k_quant() ? columns_ / 256 : groups_;
    scales_ = reference::random_matrix(format.scale_dtype, rows, scales, deviation / levels_, seed);
    minimums_ = reference::random_matrix(DType::float16, rows, scales, deviation / 2, seed + 100);
    for (std::int64_t k = 0; k < columns_; ++k) group_indices_.push_back(k / group_);
    if (format.shuffled) std::ranges::shuffle(group_indices_, std::mt19937(7));
    expand();
  }

  [[nodiscard]] std::int64_t columns() const { return columns_; }
  [[nodiscard]] const reference::HostMatrix& expanded() const { return expanded_; }

  [[nodiscard]] nn::QuantizedValues values() const {
    const auto per_group = [&](const std::vector<std::uint8_t>& bytes) {
      return ConstTensorView(bytes.data(), DType::uint8, {rows_, groups_});
    };
    nn::QuantizedValues values{.scheme = format_.scheme,
                               .group = format_.group,
                               .codes = {codes_.data(), DType::uint8, {rows_, columns_}},
                               .scales = scales_.view(),
                               .fp8_activations = format_.fp8_activations};
    if (format_.zero_points) values.zero_points = per_group(zero_points_);
    if (format_.shuffled) values.group_indices = {group_indices_.data(), DType::int64, {columns_}};
    if (format_.is_k_quant()) values.group_scales = per_group(group_scales_);
    if (has_minimums()) {
      values.minimums = minimums_.view();
      values.group_minimums = per_group(group_minimums_);
    }
    return values;
  }

  [[nodiscard]] nn::PackedWeight pack(DType dtype, Device device) const {
    return nn::PackedWeight::from_quantized(values(), dtype, device);
  }

  /// input·weightᵀ + bias, with the errors that the docs allow `device` for activations of `dtype`.
  [[nodiscard]] std::vector<reference::Row> linear(
      std::vector<reference::Row> input, DType dtype, Device device,
      const reference::HostMatrix* bias = nullptr) const {
    for (reference::Row& row : input) allow_rounding(row, device);
    std::vector<reference::Row> result = reference::linear(input, expanded_, bias);
    const bool rounds_weights = device.is_cuda() && dtype != DType::float32;
    for (std::size_t m = 0; m < result.size(); ++m) {
      for (std::int64_t n = 0; n < rows_; ++n) {
        reference::Value& value = result[m][n];
        for (std::int64_t k = 0; rounds_weights && k < columns_; ++k) {
          value.tolerance += std::abs(input[m][k].exact) *
                             (reference::rounding_unit(dtype) * sizes_[n * columns_ + k] +
                              reference::smallest_step(dtype));
        }
        value = reference::rounded(value, dtype);
      }
    }
    return result;
  }

 private:
  [[nodiscard]] bool has_minimums() const {
    return format_.scheme == nn::Scheme::q4_k || format_.scheme == nn::Scheme::q5_k;
  }

  std::vector<std::uint8_t> random_bytes(std::int64_t columns, int levels) {
    std::vector<std::uint8_t> bytes(rows_ * columns);
    for (std::uint8_t& byte : bytes) byte = random_() % levels;
    return bytes;
  }

  void expand() {
    std::vector<float> values;
    for (std::int64_t n = 0; n < rows_; ++n) {
      const std::vector<double> scales = scales_.row(n);
      const std::vector<double> minimums = minimums_.row(n);
      for (std::int64_t k = 0; k < columns_; ++k) {
        const std::int64_t group = n * groups_ + group_indices_[k];
        const double scale = format_.is_k_quant()
                                 ? scales[k / 256] * static_cast<std::int8_t>(group_scales_[group])
                                 : scales[group_indices_[k]];
        const int code = codes_[n * columns_ + k];
        double product = scale * code;
        double offset = scale * (format_.zero_points ? zero_points_[group] : levels_ / 2);
        if (has_minimums()) offset = minimums[k / 256] * group_minimums_[group];
        if (format_.scheme == nn::Scheme::fp8) {
          product = scale * decode_fp8(code);
          offset = 0;
        }
        values.push_back(static_cast<float>(product - offset));
        // A GPU may round the scale, an offset that is no zero point, and the value.
        sizes_.push_back(std::abs(product - offset) + (has_minimums()
                                                           ? std::abs(product) + std::abs(offset)
                                                           : std::abs(product - offset)));
      }
    }
    expanded_ = float_matrix(rows_, columns_, values);
  }

  /// The CPU rounds to 2^-15 of the largest of every 32, as they are stored. With group indices any
  /// of the row's may be among those.
  void allow_rounding(reference::Row& row, Device device) const {
    const bool to_fp8 = device.is_cuda() && format_.fp8_activations;
    if (!to_fp8 && (device.is_cuda() || format_.scheme == nn::Scheme::fp8)) return;
    const std::int64_t run = to_fp8 || format_.shuffled ? columns_ : 32;
    for (std::int64_t first = 0; first < columns_; first += run) {
      const auto part = std::span(row).subspan(first, std::min(run, columns_ - first));
      double largest = 0;
      for (const auto [exact, tolerance] : part)
        largest = std::max(largest, std::abs(exact) + tolerance);
      for (reference::Value& value : part) {
        value.tolerance +=
            to_fp8 ? std::abs(value.exact) / 16 + largest / 448 * 0x1p-10 : largest * 0x1p-15;
      }
    }
  }

  QuantizedFormat format_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t group_;
  std::int64_t groups_;
  int levels_ = 0;
  std::minstd_rand random_;
  std::vector<std::uint8_t> codes_;
  std::vector<std::uint8_t> zero_points_;
  std::vector<std::uint8_t> group_scales_;
  std::vector<std::uint8_t> group_minimums_;
  std::vector<std::int64_t> group_indices_;
  reference::HostMatrix scales_;
  reference::HostMatrix minimums_;
  reference::HostMatrix expanded_;
  std::vector<double> sizes_;
};

/// A weight's values, as float32.
inline reference::HostMatrix dequantized(const nn::PackedWeight& weight) {
  const auto out =
      PlacedTensor::output(DType::float32, weight.shape()[0], weight.shape()[1], weight.device());
  nn::dequantize(weight, out.view());
  return out.read();
}

}  // namespace griffin::test
