#include "nn/dense/input_norm.h"

#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/reductions.h"

namespace griffin::nn {

std::int64_t input_norm_workspace_size(std::int64_t tokens, std::int64_t in_features, DType dtype) {
  constexpr std::string_view kOperation = "input_norm_workspace_size";
  check_sizes(kOperation, {{"tokens", tokens}, {"in_features", in_features}}, dtype, Device::cpu());
  if (static_cast<double>(tokens) * static_cast<double>(in_features) > kMostActivations) {
    core::fail(kOperation, "{} tokens of {} features are too many", tokens, in_features);
  }
  return core::round_up(tokens * in_features * element_size(dtype), core::kBufferAlignment);
}

void check_input_norm(std::string_view operation, const std::optional<InputNorm>& norm,
                      const ConstTensorView& x, const ConstTensorView& out,
                      const Workspace& workspace) {
  if (!norm) return;
  check_operands(operation, {{"x", x}, {"norm_weight", norm->weight}}, workspace);
  core::check_shape(operation, "norm_weight", norm->weight, {x.shape[-1]});
  core::check_disjoint(operation, "out", out, "norm_weight", norm->weight);
  check_eps(operation, "norm_eps", norm->eps);
}

NormedInput::NormedInput(std::string_view operation, const ConstTensorView& x,
                         const std::optional<InputNorm>& norm, Layer& layer,
                         const Workspace& workspace, StreamView stream)
    : view_(x), spare_(workspace) {
  if (!norm || x.numel() == 0) return;
  if (takes_fusions(operation, x, layer)) {
    layer.fusions.norm = {weight_.emplace(operation, norm->weight, x.dtype, stream).matrix().data,
                          norm->eps};
    return;
  }
  const std::int64_t bytes = input_norm_workspace_size(row_count(x.shape), x.shape[-1], x.dtype);
  std::byte* const memory = normed_.emplace(operation, bytes, x.device, workspace, stream).data();
  const TensorView normed(memory, x.dtype, x.shape, x.device);
  rms_norm(x, norm->weight, normed, {.eps = norm->eps}, stream);
  view_ = normed;
  if (workspace.data != nullptr) spare_ = {memory + bytes, workspace.size - bytes, x.device};
}

}  // namespace griffin::nn
