#pragma once

#include <optional>
#include <string_view>

#include "nn/common/staging.h"
#include "nn/dense/gemm.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {

/// A weight where it lies, in whichever layout it has, or else a dense copy.
class StagedWeight {
 public:
  /// A transposed view is copied unless `allow_in_out`. `dtype` is the weight's own, or float32.
  StagedWeight(std::string_view operation, const WeightView& view, DType dtype, bool allow_in_out,
               StreamView stream) {
    const ConstTensorView& tensor = detail::WeightAccess::view(view);
    if (detail::WeightAccess::is_packed(view) && tensor.device.is_cpu()) {
      weight_ = {{tensor.data, tensor.dtype, tensor.shape[0], tensor.shape[1]},
                 WeightLayout::panels};
    } else if (allow_in_out && !matrix_pitch(tensor) && matrix_pitch(transposed(tensor))) {
      weight_ = {unpacked_.emplace(operation, transposed(tensor), dtype, stream).matrix(),
                 WeightLayout::in_out};
    } else {
      weight_ = {unpacked_.emplace(operation, tensor, dtype, stream).matrix()};
      weight_.is_final = detail::WeightAccess::is_packed(view) && dtype == tensor.dtype;
    }
  }

  [[nodiscard]] const Weight& weight() const { return weight_; }

 private:
  Weight weight_;
  std::optional<StagedInput> unpacked_;
};

}  // namespace griffin::nn
