#pragma once

#include <fmt/core.h>

#include <cmath>

#include "bench/nn/reference.h"
#include "nn/gemm.h"
#include "nn/placed_tensor.h"
#include "support/devices.h"

namespace griffin::test {

/// Random operands of one product, and its float64 result.
class GemmCase {
 public:
  GemmCase(const nn::GemmShape& shape, Device device)
      : shape_(shape),
        device_(device),
        input_(reference::random_matrix(nn::gemm_input_dtype(device, shape.dtype), shape.rows,
                                        shape.depth, 1, 1)),
        weight_(random_weight(2)),
        gate_(random_weight(3)),
        expected_(reference::linear(reference::exact_rows(input_), weight_)) {
    if (shape.epilogue != nn::Epilogue::swiglu) return;
    expected_ = reference::silu_mul(reference::linear(reference::exact_rows(input_), gate_),
                                    expected_, shape.dtype);
  }

  /// Calls `run` with the product to compute, and checks what it wrote.
  template <class Run>
  void check(const Placement& placement, const Run& run) const {
    const PlacedTensor input(input_, device_, placement);
    const PlacedTensor weight(weight_, device_, placement);
    const PlacedTensor gate(gate_, device_, placement);
    const auto out =
        PlacedTensor::output(shape_.dtype, shape_.rows, shape_.columns, device_, placement);
    run(nn::Gemm{.operation = "test",
                 .device = device_,
                 .input = input.matrix().as_const(),
                 .weight = {weight.matrix().as_const()},
                 .out = out.matrix(),
                 .epilogue = shape_.epilogue,
                 .gate = {gate.matrix().as_const()}});
    EXPECT_EQ(reference::find_mismatches(out.read(), expected_), "")
        << fmt::format("{} {}x{}x{}, {}", name_of(shape_.epilogue), shape_.rows, shape_.columns,
                       shape_.depth, placement.name);
  }

 private:
  [[nodiscard]] reference::HostMatrix random_weight(std::uint64_t seed) const {
    const double deviation = 2 / std::sqrt(static_cast<double>(shape_.depth + 1));
    return reference::random_matrix(shape_.dtype, shape_.columns, shape_.depth, deviation, seed);
  }

  nn::GemmShape shape_;
  Device device_;
  reference::HostMatrix input_;
  reference::HostMatrix weight_;
  reference::HostMatrix gate_;
  std::vector<reference::Row> expected_;
};

}  // namespace griffin::test
