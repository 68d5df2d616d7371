#include "testing/row.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace griffin::reference::row {
namespace {

constexpr double kUnit = 0x1p-24;

/// An activation below this may be flushed to zero.
constexpr double kSmallestActivation = 2e-36;

template <class Function>
Row each(const Values& x, DType dtype, const Function& function) {
  Row row(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) row[i] = rounded(function(i), dtype);
  return row;
}

Value activation(double exact, double relative_error) {
  return {exact, relative_error * std::abs(exact) + kSmallestActivation};
}

/// In the negative tail, an exponential magnifies the rounding of its argument.
Value exact_silu(double x) {
  return activation(x / (1 + std::exp(-x)), (12 + 2 * std::max(-x, 0.0)) * kUnit);
}

/// Of `function(x[i])`, over the first `count` elements of `x` repeated for ever.
template <class Function>
double mean_of(const Values& x, std::int64_t count, const Function& function) {
  const std::int64_t rounds = count / std::ssize(x);
  const std::int64_t rest = count % std::ssize(x);
  long double sum = 0;
  for (std::int64_t i = 0; i < std::ssize(x); ++i) {
    sum += static_cast<double>(rounds + (i < rest ? 1 : 0)) * function(x[i]);
  }
  return static_cast<double>(sum / count);
}

double mean_square_about(double centre, const Values& x, std::int64_t count) {
  return mean_of(x, count, [&](double value) { return (value - centre) * (value - centre); });
}

double mean(const Values& x, std::int64_t count) {
  return mean_of(x, count, [](double value) { return value; });
}

}  // namespace

Row copied(const Values& x) {
  Row row;
  for (const double value : x) row.push_back({value, 0});
  return row;
}

Row relu(const Values& x, DType dtype) {
  return each(x, dtype, [&](std::size_t i) { return Value{std::max(x[i], 0.0), 0}; });
}

Row silu(const Values& x, DType dtype) {
  return each(x, dtype, [&](std::size_t i) { return exact_silu(x[i]); });
}

Row gelu(const Values& x, DType dtype) {
  return each(x, dtype, [&](std::size_t i) {
    const double tail = std::clamp(-x[i], 0.0, 40.0);
    return activation(x[i] / 2 * std::erfc(-x[i] / std::numbers::sqrt2),
                      dtype == DType::float32 ? (24 + 2 * tail * tail) * kUnit : 0x1p-12);
  });
}

Row gelu_tanh(const Values& x, DType dtype) {
  return each(x, dtype, [&](std::size_t i) {
    // (1 + tanh(z)) / 2 would cancel in the tail, even in float64.
    const double z = std::sqrt(2 / std::numbers::pi) * (x[i] + 0.044715 * x[i] * x[i] * x[i]);
    return activation(x[i] / (1 + std::exp(-2 * z)), (12 + 10 * std::max(-z, 0.0)) * kUnit);
  });
}

Row add(const Values& x, const Values& y, DType dtype) {
  return each(x, dtype, [&](std::size_t i) { return Value{x[i] + y[i], 0}; });
}

Row silu_mul(const Values& gate, const Values& up, DType dtype) {
  return each(gate, dtype, [&](std::size_t i) {
    const auto [exact, tolerance] = exact_silu(gate[i]);
    return Value{exact * up[i], tolerance * std::abs(up[i])};
  });
}

Row gelu_tanh_mul(const Values& gate, const Values& up, DType dtype) {
  const Row activated = gelu_tanh(gate, DType::float32);
  return each(gate, dtype, [&](std::size_t i) {
    return Value{activated[i].exact * up[i], activated[i].tolerance * std::abs(up[i])};
  });
}

Row rope(const Values& x, std::int64_t position, std::span<const float> frequencies, DType dtype,
         bool interleaved) {
  Row row = copied(x);
  for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
    const std::size_t i = interleaved ? 2 * pair : pair;
    const std::size_t j = i + (interleaved ? 1 : frequencies.size());
    const double angle = static_cast<float>(position) * frequencies[pair];
    const double error = 8 * kUnit * (std::abs(x[i]) + std::abs(x[j]));
    row[i] = rounded({x[i] * std::cos(angle) - x[j] * std::sin(angle), error}, dtype);
    row[j] = rounded({x[i] * std::sin(angle) + x[j] * std::cos(angle), error}, dtype);
  }
  return row;
}

Row layer_norm(const Values& x, const Values& weight, const Values& bias, double eps, DType dtype) {
  if (x.empty()) return {};
  const double centre = mean(x, std::ssize(x));
  const double deviation = std::sqrt(mean_square_about(centre, x, std::ssize(x)) + eps);
  return each(x, dtype, [&](std::size_t i) {
    const double z = (x[i] - centre) / deviation;
    const double factor = weight.empty() ? 1 : weight[i];
    return Value{z * factor + (bias.empty() ? 0 : bias[i]),
                 16 * kUnit * (std::abs(z) + 1) * std::abs(factor)};
  });
}

Row rms_norm(const Values& x, const Values& weight, double eps, DType dtype) {
  if (x.empty()) return {};
  const double root = std::sqrt(mean_square_about(0, x, std::ssize(x)) + eps);
  return each(x, dtype, [&](std::size_t i) {
    const double exact = x[i] / root * (weight.empty() ? 1 : weight[i]);
    return Value{exact, 16 * kUnit * std::abs(exact)};
  });
}

Row softmax(const Values& x, DType dtype) {
  if (x.empty()) return {};
  const double peak = std::ranges::max(x);
  if (peak == -HUGE_VAL) return Row(x.size());
  double sum = 0;
  for (const double value : x) sum += std::exp(value - peak);
  return each(x, dtype, [&](std::size_t i) {
    const double exact = std::exp(x[i] - peak) / sum;
    return Value{exact, exact == 0 ? 0 : (32 + 3 * (peak - x[i])) * kUnit * exact};
  });
}

Value variance(const Values& x, std::int64_t count, std::int64_t ddof, DType dtype) {
  if (count <= 1 || count <= ddof) return {};
  const double exact = mean_square_about(mean(x, count), x, count) * static_cast<double>(count) /
                       static_cast<double>(count - ddof);
  return rounded({exact, 0x1p-17 * exact}, dtype);
}

}  // namespace griffin::reference::row
