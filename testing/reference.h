/// Random operands and their float64 results, for the benchmarks and the tests. It shares no
/// arithmetic with the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "griffin/tensor.h"

namespace griffin::reference {

/// Rounding errors are independent, so over a sum their bounds add as squares. This many times that
/// root is over six deviations of even a uniform error, which no honest result reaches.
inline constexpr double kErrorSpread = 3.5;

inline constexpr double kFloat32Unit = 0x1p-24;

/// Half the distance from 1 to the next number of the type.
double rounding_unit(DType dtype);

/// No rounding error is held to less than this.
double smallest_step(DType dtype);

double decode(DType dtype, const std::byte* element);

/// A dense matrix on the host.
struct HostMatrix {
  DType dtype = DType::float32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<std::byte> bytes = std::vector<std::byte>(rows * columns * element_size(dtype));

  [[nodiscard]] TensorView view() { return {bytes.data(), dtype, {rows, columns}}; }
  [[nodiscard]] ConstTensorView view() const { return {bytes.data(), dtype, {rows, columns}}; }
  [[nodiscard]] std::vector<double> row(std::int64_t index) const;
};

/// Bell-shaped about zero, like trained weights. A GPU's speed depends on that, through its power.
HostMatrix random_matrix(DType dtype, std::int64_t rows, std::int64_t columns, double deviation,
                         std::uint64_t seed);

HostMatrix transposed(const HostMatrix& matrix);

/// [rows, depth], scaled so that a product over its depth keeps the size of the input.
HostMatrix random_weight(DType dtype, std::int64_t rows, std::int64_t depth, std::uint64_t seed);

/// An exact result, and how far from it a sound computation may land.
struct Value {
  double exact = 0;
  double tolerance = 0;
};

using Row = std::vector<Value>;

/// Widens the tolerance by one rounding to `dtype`.
Value rounded(Value value, DType dtype);

/// The rows of `matrix` with these indices, or all of them.
std::vector<Row> exact_rows(const HostMatrix& matrix, std::span<const std::int64_t> indices);
std::vector<Row> exact_rows(const HostMatrix& matrix);

/// input·weightᵀ + bias, summed in float32 and rounded to the weight's type. A bias is one row.
std::vector<Row> linear(const std::vector<Row>& input, const HostMatrix& weight,
                        const HostMatrix* bias = nullptr);

/// silu(gate) * up, rounded to `dtype`.
std::vector<Row> silu_mul(const std::vector<Row>& gate, const std::vector<Row>& up, DType dtype);

/// The operands of a SwiGLU MLP, scaled so that values stay near 1 throughout.
struct Mlp {
  HostMatrix x;
  HostMatrix gate;
  HostMatrix up;
  HostMatrix down;

  Mlp(DType dtype, std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate);

  [[nodiscard]] std::vector<Row> activations(const std::vector<Row>& input) const {
    return silu_mul(linear(input, gate), linear(input, up), x.dtype);
  }
  [[nodiscard]] std::vector<Row> result(const std::vector<Row>& input) const {
    return linear(activations(input), down);
  }
};

/// Compares element by element. Returns nothing if all are within tolerance, or else how many are
/// not and where. `indices` are the rows of `actual` that `expected` gives; without them it gives
/// all.
std::string find_mismatches(const HostMatrix& actual, const std::vector<Row>& expected,
                            std::span<const std::int64_t> indices = {});

}  // namespace griffin::reference
