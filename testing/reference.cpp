#include "testing/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace griffin::reference {
namespace {

/// Of the float32 exponential and division in SiLU, and their argument's rounding, together.
constexpr double kSiluError = 32 * kFloat32Unit;

double decode_float16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double sign = bits >> 15 == 0 ? 1 : -1;
  if (exponent == 31) return sign * (fraction == 0 ? HUGE_VAL : std::nan(""));
  if (exponent == 0) return sign * fraction * 0x1p-24;
  return sign * (1024 + fraction) * (1 << exponent) * 0x1p-25;
}

/// Rounds towards zero, which is as random as any other way. `value` is below float16's limit.
void encode(DType dtype, float value, std::byte* element) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (dtype == DType::float32) {
    std::memcpy(element, &bits, sizeof bits);
    return;
  }
  auto half = static_cast<std::uint16_t>(bits >> 16);
  if (dtype == DType::float16) {
    // Scaled so, a float32 has float16's exponent field, even as a denormal.
    half = (half & 0x8000) | std::bit_cast<std::uint32_t>(std::abs(value) * 0x1p-112F) >> 13;
  }
  std::memcpy(element, &half, sizeof half);
}

/// SplitMix64: the generator needs no state, so threads can fill a matrix in any order.
std::uint64_t random_bits(std::uint64_t index) {
  std::uint64_t bits = index * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// The sum of four uniform numbers, with deviation 1.
double bell_shaped(std::uint64_t bits) {
  const std::uint64_t sum =
      (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
  return (static_cast<double>(sum) / 0xffff - 2) * std::sqrt(3.0);
}

Value dot(const Row& input, const std::vector<double>& weights, double bias) {
  double sum = bias;
  double magnitude = std::abs(bias);
  double inherited = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double term = input[i].exact * weights[i];
    const double error = input[i].tolerance * weights[i];
    sum += term;
    magnitude += std::abs(term);
    inherited += error * error;
  }
  // Tensor cores truncate as they add, so this is several times what rounding would need.
  const double summing = 16 * kFloat32Unit * magnitude;
  return {sum, summing + kErrorSpread * std::sqrt(inherited)};
}

}  // namespace

double rounding_unit(DType dtype) {
  if (dtype == DType::float32) return kFloat32Unit;
  return dtype == DType::float16 ? 0x1p-11 : 0x1p-8;
}

double decode(DType dtype, const std::byte* element) {
  if (dtype == DType::float32) {
    float value = 0;
    std::memcpy(&value, element, sizeof value);
    return value;
  }
  std::uint16_t bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  if (dtype == DType::float16) return decode_float16(bits);
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

std::vector<double> HostMatrix::row(std::int64_t index) const {
  std::vector<double> values(columns);
  for (std::int64_t i = 0; i < columns; ++i) {
    values[i] = decode(dtype, &bytes[(index * columns + i) * element_size(dtype)]);
  }
  return values;
}

HostMatrix random_matrix(DType dtype, std::int64_t rows, std::int64_t columns, double deviation,
                         std::uint64_t seed) {
  HostMatrix matrix{dtype, rows, columns};
  const std::uint64_t start = random_bits(seed);
#pragma omp parallel for if (rows * columns > 1 << 20)
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    encode(dtype, static_cast<float>(deviation * bell_shaped(random_bits(start + i))),
           &matrix.bytes[i * element_size(dtype)]);
  }
  return matrix;
}

HostMatrix transposed(const HostMatrix& matrix) {
  HostMatrix result{matrix.dtype, matrix.columns, matrix.rows};
  const std::int64_t size = element_size(matrix.dtype);
#pragma omp parallel for if (matrix.rows * matrix.columns > 1 << 20)
  for (std::int64_t row = 0; row < result.rows; ++row) {
    for (std::int64_t column = 0; column < result.columns; ++column) {
      std::memcpy(&result.bytes[(row * result.columns + column) * size],
                  &matrix.bytes[(column * matrix.columns + row) * size], size);
    }
  }
  return result;
}

HostMatrix random_weight(DType dtype, std::int64_t rows, std::int64_t depth, std::uint64_t seed) {
  const double deviation = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(depth, 1)));
  return random_matrix(dtype, rows, depth, deviation, seed);
}

Value rounded(Value value, DType dtype) {
  const double smallest_step =
      dtype == DType::float16 ? 0x1p-24 : std::numeric_limits<float>::min();
  const double rounding = rounding_unit(dtype) * (std::abs(value.exact) + value.tolerance);
  return {value.exact, value.tolerance + std::max(rounding, smallest_step)};
}

std::vector<Row> exact_rows(const HostMatrix& matrix, std::span<const std::int64_t> indices) {
  std::vector<Row> rows;
  for (const std::int64_t index : indices) {
    Row& row = rows.emplace_back();
    for (const double value : matrix.row(index)) row.push_back({value, 0});
  }
  return rows;
}

std::vector<Row> exact_rows(const HostMatrix& matrix) {
  std::vector<std::int64_t> indices(matrix.rows);
  std::iota(indices.begin(), indices.end(), 0);
  return exact_rows(matrix, indices);
}

std::vector<Row> linear(const std::vector<Row>& input, const HostMatrix& weight,
                        const HostMatrix* bias) {
  const std::vector<double> biases =
      bias != nullptr ? bias->row(0) : std::vector<double>(weight.rows);
  std::vector<Row> result(input.size(), Row(weight.rows));
#pragma omp parallel for if (std::ssize(input) * std::ssize(weight.bytes) > 1 << 24)
  for (std::int64_t column = 0; column < weight.rows; ++column) {
    const std::vector<double> weights = weight.row(column);
    for (std::size_t row = 0; row < input.size(); ++row) {
      result[row][column] = rounded(dot(input[row], weights, biases[column]), weight.dtype);
    }
  }
  return result;
}

std::vector<Row> silu_mul(const std::vector<Row>& gate, const std::vector<Row>& up, DType dtype) {
  std::vector<Row> result = up;
  for (std::size_t row = 0; row < result.size(); ++row) {
    for (std::size_t column = 0; column < result[row].size(); ++column) {
      const auto [g, g_error] = gate[row][column];
      const auto [u, u_error] = up[row][column];
      const double sigmoid = 1 / (1 + std::exp(-g));
      const double silu = g * sigmoid;
      // The slope of SiLU, and a term for its curvature, which is at most 1/2.
      const double slope = std::abs(sigmoid + silu * (1 - sigmoid)) + g_error / 4;
      const double silu_error = slope * g_error + kSiluError * std::abs(silu);
      result[row][column] = rounded(
          {silu * u, silu_error * (std::abs(u) + u_error) + std::abs(silu) * u_error}, dtype);
    }
  }
  return result;
}

Mlp::Mlp(DType dtype, std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate)
    : x(random_matrix(dtype, tokens, hidden, 1, 1)),
      gate(random_weight(dtype, intermediate, hidden, 2)),
      up(random_weight(dtype, intermediate, hidden, 3)),
      down(random_weight(dtype, hidden, intermediate, 4)) {}

std::string find_mismatches(const HostMatrix& actual, const std::vector<Row>& expected,
                            std::span<const std::int64_t> indices) {
  constexpr int kMostExamples = 4;
  std::int64_t wrong = 0;
  std::int64_t nans = 0;
  std::string examples;
  std::string last;
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    const std::int64_t row = indices.empty() ? i : indices[i];
    const std::vector<double> values = actual.row(row);
    for (std::int64_t column = 0; column < actual.columns; ++column) {
      const auto [exact, tolerance] = expected[i][column];
      if (std::abs(values[column] - exact) <= tolerance) continue;
      nans += std::isnan(values[column]) ? 1 : 0;
      last = fmt::format("; [{}, {}] is {:.8g}, not {:.8g} within {:.2g}", row, column,
                         values[column], exact, tolerance);
      if (++wrong <= kMostExamples) examples += last;
    }
  }
  if (wrong == 0) return {};
  if (wrong > kMostExamples) examples += "; ..." + last;
  return fmt::format("{} of {} x {} {} values are wrong ({} NaN){}", wrong, expected.size(),
                     actual.columns, to_string(actual.dtype), nans, examples);
}

}  // namespace griffin::reference
