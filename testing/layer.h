/// What follows a product in a dense layer, in float64. Each step may round, as in eager PyTorch.
#pragma once

#include <vector>

#include "testing/reference.h"
#include "testing/row.h"

namespace griffin::reference {

/// One of row::relu, row::silu, row::gelu and row::gelu_tanh.
using Activation = Row (*)(const row::Values&, DType);

std::vector<Row> activated(const std::vector<Row>& sums, Activation activation, DType dtype);

std::vector<Row> plus(std::vector<Row> values, const HostMatrix& residual);

/// The operands of a feed-forward block, scaled so that values stay near 1 throughout.
struct Ffn {
  HostMatrix x;
  HostMatrix w1;
  HostMatrix b1;
  HostMatrix w2;
  HostMatrix b2;

  Ffn(DType dtype, std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate);

  [[nodiscard]] std::vector<Row> result(const std::vector<Row>& input,
                                        Activation activation) const {
    return linear(activated(linear(input, w1, &b1), activation, x.dtype), w2, &b2);
  }
};

}  // namespace griffin::reference
