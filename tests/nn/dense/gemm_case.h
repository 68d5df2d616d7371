#pragma once

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "nn/dense/gemm.h"
#include "nn/placed_tensor.h"
#include "support/devices.h"
#include "testing/layer.h"

namespace griffin::test {

/// The optional parts of a Gemm without a gate.
struct GemmExtras {
  enum class Residual : std::uint8_t { none, apart, in_place };

  nn::WeightLayout layout = nn::WeightLayout::out_in;
  bool bias = false;
  Residual residual = Residual::none;
};

/// Any two options occur together and apart, and the first has none.
inline constexpr std::array kGemmExtras{
    GemmExtras{},
    GemmExtras{nn::WeightLayout::in_out, false, GemmExtras::Residual::apart},
    GemmExtras{nn::WeightLayout::out_in, true, GemmExtras::Residual::in_place},
    GemmExtras{nn::WeightLayout::in_out, true},
    GemmExtras{nn::WeightLayout::out_in, true, GemmExtras::Residual::apart},
    GemmExtras{nn::WeightLayout::in_out, false, GemmExtras::Residual::in_place},
    GemmExtras{nn::WeightLayout::out_in, true}};

/// Random operands of one product, and its float64 result.
class GemmCase {
 public:
  GemmCase(const nn::GemmShape& shape, Device device, const GemmExtras& extras = {})
      : shape_(shape),
        device_(device),
        extras_(extras),
        input_(reference::random_matrix(nn::gemm_input_dtype(device, shape.dtype), shape.m, shape.k,
                                        1, 1)),
        weight_(random_weight(2)),
        gate_(random_weight(3)),
        bias_(reference::random_matrix(shape.dtype, 1, shape.n, 1, 4)),
        residual_(reference::random_matrix(shape.dtype, shape.m, shape.n, 1, 5)),
        expected_(result()) {}

  /// Calls `run` with the product to compute, and checks what it wrote.
  template <class Run>
  void check(const Placement& placement, const Run& run) const {
    using Residual = GemmExtras::Residual;
    const bool in_out = extras_.layout == nn::WeightLayout::in_out;
    const PlacedTensor input(input_, device_, placement);
    const PlacedTensor weight(in_out ? reference::transposed(weight_) : weight_, device_,
                              placement);
    const PlacedTensor gate(gate_, device_, placement);
    const PlacedTensor bias(bias_, device_);
    // Apart from `out`, it has another pitch too.
    const PlacedTensor residual(residual_, device_,
                                extras_.residual == Residual::in_place ? placement : kDense);
    const auto poison = PlacedTensor::output(shape_.dtype, shape_.m, shape_.n, device_, placement);
    const PlacedTensor& out = extras_.residual == Residual::in_place ? residual : poison;
    run(nn::Gemm{.operation = "test",
                 .device = device_,
                 .input = input.matrix().as_const(),
                 .weight = {weight.matrix().as_const(), extras_.layout},
                 .out = out.matrix(),
                 .epilogue = shape_.epilogue,
                 .gate = {gate.matrix().as_const()},
                 .bias = extras_.bias ? bias.view().data : nullptr,
                 .residual = extras_.residual == Residual::none ? nn::ConstMatrix{}
                                                                : residual.matrix().as_const()});
    EXPECT_EQ(reference::find_mismatches(out.read(), expected_), "")
        << fmt::format("{} {}x{}x{}, {}, in_out {}, bias {}, residual {}", name_of(shape_.epilogue),
                       shape_.m, shape_.n, shape_.k, placement.name, in_out, extras_.bias,
                       static_cast<int>(extras_.residual));
  }

 private:
  [[nodiscard]] reference::HostMatrix random_weight(std::uint64_t seed) const {
    const double deviation = 2 / std::sqrt(static_cast<double>(shape_.k + 1));
    return reference::random_matrix(shape_.dtype, shape_.n, shape_.k, deviation, seed);
  }

  [[nodiscard]] std::vector<reference::Row> result() const {
    const auto input = reference::exact_rows(input_);
    auto values = reference::linear(input, weight_, extras_.bias ? &bias_ : nullptr);
    const auto activate = [&](reference::Activation activation) {
      values = reference::activated(values, activation, shape_.dtype);
    };
    if (shape_.epilogue == nn::Epilogue::swiglu) {
      return reference::silu_mul(reference::linear(input, gate_), values, shape_.dtype);
    }
    if (shape_.epilogue == nn::Epilogue::silu) activate(reference::row::silu);
    if (shape_.epilogue == nn::Epilogue::gelu_erf) activate(reference::row::gelu);
    if (shape_.epilogue == nn::Epilogue::gelu_tanh) activate(reference::row::gelu_tanh);
    if (shape_.epilogue == nn::Epilogue::relu) activate(reference::row::relu);
    if (extras_.residual == GemmExtras::Residual::none) return values;
    return reference::plus(values, residual_);
  }

  nn::GemmShape shape_;
  Device device_;
  GemmExtras extras_;
  reference::HostMatrix input_;
  reference::HostMatrix weight_;
  reference::HostMatrix gate_;
  reference::HostMatrix bias_;
  reference::HostMatrix residual_;
  std::vector<reference::Row> expected_;
};

}  // namespace griffin::test
