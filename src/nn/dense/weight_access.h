#pragma once

#include "griffin/nn/dense.h"

namespace griffin::nn::detail {

/// The library's way into a WeightView.
struct WeightAccess {
  /// Of a packed weight, this gives all but the order of the elements.
  static const ConstTensorView& view(const WeightView& weight) { return weight.view_; }
  static bool is_packed(const WeightView& weight) { return weight.packed_; }
  /// Null unless it is quantised. If it is, `view` has no strides.
  static const Quantized* quantized(const WeightView& weight) { return weight.quantized_; }
};

}  // namespace griffin::nn::detail
