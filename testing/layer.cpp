#include "testing/layer.h"

#include <algorithm>
#include <cmath>

namespace griffin::reference {

std::vector<Row> activated(const std::vector<Row>& sums, Activation activation, DType dtype) {
  std::vector<Row> result;
  for (const Row& row : sums) {
    const auto at_offset = [&](double tolerances) {
      row::Values values;
      for (const auto [exact, tolerance] : row) values.push_back(exact + tolerances * tolerance);
      return activation(values, dtype);
    };
    const Row below = at_offset(-1);
    const Row above = at_offset(1);
    Row& middle = result.emplace_back(at_offset(0));
    for (std::size_t i = 0; i < row.size(); ++i) {
      const auto reach = [&](Value end) {
        return std::abs(end.exact - middle[i].exact) + end.tolerance;
      };
      // The last term is for a minimum between the ends: no curvature here is above 1.
      middle[i].tolerance =
          std::max(reach(below[i]), reach(above[i])) + row[i].tolerance * row[i].tolerance / 2;
    }
  }
  return result;
}

std::vector<Row> plus(std::vector<Row> values, const HostMatrix& residual) {
  for (std::int64_t row = 0; row < residual.rows; ++row) {
    const std::vector<double> terms = residual.row(row);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      Value& value = values[row][i];
      value = rounded({value.exact + terms[i], value.tolerance}, residual.dtype);
    }
  }
  return values;
}

Ffn::Ffn(DType dtype, std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate)
    : x(random_matrix(dtype, tokens, hidden, 1, 1)),
      w1(random_weight(dtype, intermediate, hidden, 2)),
      b1(random_matrix(dtype, 1, intermediate, 0.5, 3)),
      w2(random_weight(dtype, hidden, intermediate, 4)),
      b2(random_matrix(dtype, 1, hidden, 0.5, 5)) {}

}  // namespace griffin::reference
