#include "testing/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/partition.h"

namespace griffin::reference {
namespace {

/// Of the float32 exponential and division in SiLU, and their argument's rounding, together.
constexpr double kSiluError = 32 * kFloat32Unit;

template <class Bits>
Bits bits_at(const std::byte* element) {
  Bits bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  return bits;
}

double decode_float16(const std::byte* element) {
  const auto bits = bits_at<std::uint16_t>(element);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double sign = bits >> 15 == 0 ? 1 : -1;
  if (exponent == 31) return sign * (fraction == 0 ? HUGE_VAL : std::nan(""));
  if (exponent == 0) return sign * fraction * 0x1p-24;
  return sign * (1024 + fraction) * (1 << exponent) * 0x1p-25;
}

double decode_bfloat16(const std::byte* element) {
  return std::bit_cast<float>(std::uint32_t{bits_at<std::uint16_t>(element)} << 16);
}

double decode_float32(const std::byte* element) { return bits_at<float>(element); }

std::uint32_t encode_float32(float value) { return std::bit_cast<std::uint32_t>(value); }
std::uint32_t encode_bfloat16(float value) { return encode_float32(value) >> 16; }

std::uint32_t encode_float16(float value) {
  // Scaled so, a float32 has float16's exponent field, even as a denormal.
  return (encode_bfloat16(value) & 0x8000) | encode_float32(std::abs(value) * 0x1p-112F) >> 13;
}

struct Format {
  DType dtype;
  double rounding_unit;
  double smallest_step;
  double (*decode)(const std::byte* element);
  /// Rounds towards zero, which is as random as any other way. `value` is below float16's limit.
  std::uint32_t (*encode)(float value);
};

/// Kernels may flush float32's denormals to zero.
constexpr double kSmallestNormal = std::numeric_limits<float>::min();

constexpr Format kFormats[] = {
    {DType::float32, kFloat32Unit, kSmallestNormal, decode_float32, encode_float32},
    {DType::float16, 0x1p-11, 0x1p-24, decode_float16, encode_float16},
    {DType::bfloat16, 0x1p-8, kSmallestNormal, decode_bfloat16, encode_bfloat16}};

const Format& format_of(DType dtype) {
  for (const Format& format : kFormats) {
    if (format.dtype == dtype) return format;
  }
  core::fail(ErrorCode::unsupported, "reference", "{} has no format", to_string(dtype));
}

/// Calls `visit(i)` for each i below `count`, on all threads if the work `is_large`.
template <class Visit>
void for_each_index(std::int64_t count, bool is_large, const Visit& visit) {
  const int workers = is_large ? core::cpu_threads() : 1;
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(count, workers, worker);
    for (std::int64_t i = share.begin; i < share.end; ++i) visit(i);
  });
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

double rounding_unit(DType dtype) { return format_of(dtype).rounding_unit; }

double smallest_step(DType dtype) { return format_of(dtype).smallest_step; }

double decode(DType dtype, const std::byte* element) { return format_of(dtype).decode(element); }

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
  const Format& format = format_of(dtype);
  const std::int64_t size = element_size(dtype);
  for_each_index(rows * columns, rows * columns > 1 << 20, [&](std::int64_t i) {
    const std::uint32_t bits =
        format.encode(static_cast<float>(deviation * bell_shaped(random_bits(start + i))));
    for (std::int64_t byte = 0; byte < size; ++byte) {
      matrix.bytes[i * size + byte] = static_cast<std::byte>(bits >> 8 * byte);
    }
  });
  return matrix;
}

HostMatrix transposed(const HostMatrix& matrix) {
  HostMatrix result{matrix.dtype, matrix.columns, matrix.rows};
  const std::int64_t size = element_size(matrix.dtype);
  for_each_index(result.rows, matrix.rows * matrix.columns > 1 << 20, [&](std::int64_t row) {
    for (std::int64_t column = 0; column < result.columns; ++column) {
      std::memcpy(&result.bytes[(row * result.columns + column) * size],
                  &matrix.bytes[(column * matrix.columns + row) * size], size);
    }
  });
  return result;
}

HostMatrix random_weight(DType dtype, std::int64_t rows, std::int64_t depth, std::uint64_t seed) {
  const double deviation = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(depth, 1)));
  return random_matrix(dtype, rows, depth, deviation, seed);
}

Value rounded(Value value, DType dtype) {
  const double rounding = rounding_unit(dtype) * (std::abs(value.exact) + value.tolerance);
  return {value.exact, value.tolerance + std::max(rounding, smallest_step(dtype))};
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
  const bool is_large = std::ssize(input) * std::ssize(weight.bytes) > 1 << 24;
  for_each_index(weight.rows, is_large, [&](std::int64_t column) {
    const std::vector<double> weights = weight.row(column);
    for (std::size_t row = 0; row < input.size(); ++row) {
      result[row][column] = rounded(dot(input[row], weights, biases[column]), weight.dtype);
    }
  });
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
