/// The norm that a dense operator may apply to its input.
#pragma once

#include <optional>
#include <string_view>

#include "core/scratch.h"
#include "nn/common/staging.h"
#include "nn/dense/layer.h"

namespace griffin::nn {

/// That a norm, if there is one, suits `x` and is clear of `out`.
void check_input_norm(std::string_view operation, const std::optional<InputNorm>& norm,
                      const ConstTensorView& x, const ConstTensorView& out,
                      const Workspace& workspace);

/// Leaves the norm to the kernel of `layer` if that takes it, and otherwise applies it now, into
/// the front of the workspace. It must outlive the layer's launch.
class NormedInput {
 public:
  NormedInput(std::string_view operation, const ConstTensorView& x,
              const std::optional<InputNorm>& norm, Layer& layer, const Workspace& workspace,
              StreamView stream);

  [[nodiscard]] const ConstTensorView& view() const { return view_; }
  [[nodiscard]] const Workspace& spare_workspace() const { return spare_; }

 private:
  ConstTensorView view_;
  Workspace spare_;
  std::optional<StagedInput> weight_;
  std::optional<core::Scratch> normed_;
};

}  // namespace griffin::nn
