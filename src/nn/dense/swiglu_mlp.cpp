#include "core/arguments.h"
#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/dense/input_norm.h"
#include "nn/dense/layer.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

using detail::WeightAccess;

constexpr std::string_view kSwigluMlp = "swiglu_mlp";

void check_arguments(const ConstTensorView& x, const ConstTensorView& gate,
                     const ConstTensorView& up, const ConstTensorView& down,
                     const ConstTensorView& out, const Workspace& workspace) {
  check_mixed_operands(kSwigluMlp, {{"x", x}, {"out", out}},
                       {{"gate", gate}, {"up", up}, {"down", down}}, workspace);
  check_weight(kSwigluMlp, {"x", x.shape}, {"gate", gate.shape}, "intermediate");
  core::check_shape(kSwigluMlp, "up", up, gate.shape);
  core::check_shape(kSwigluMlp, "down", down, {gate.shape[1], gate.shape[0]});
  core::check_shape(kSwigluMlp, "out", out, x.shape);

  check_writable(kSwigluMlp, {"out", out});
  check_same_or_disjoint(kSwigluMlp, {"out", out}, {"x", x});
  core::check_disjoint(kSwigluMlp, "out", out, "gate", gate);
  core::check_disjoint(kSwigluMlp, "out", out, "up", up);
  core::check_disjoint(kSwigluMlp, "out", out, "down", down);
}

}  // namespace

void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const Workspace& workspace,
                StreamView stream) {
  swiglu_mlp(x, gate, up, down, out, {}, workspace, stream);
}

void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const SwigluOptions& options,
                const Workspace& workspace, StreamView stream) {
  check_arguments(x, WeightAccess::view(gate), WeightAccess::view(up), WeightAccess::view(down),
                  out, workspace);
  check_residual(kSwigluMlp, options.residual, out, workspace);
  check_input_norm(kSwigluMlp, options.norm, x, out, workspace);
  Layer first{.weight = up, .epilogue = Epilogue::swiglu, .gate = gate, .allow_in_out = false};
  const NormedInput input(kSwigluMlp, x, options.norm, first, workspace, stream);
  run_two_layers(kSwigluMlp, input.view(), first,
                 {.weight = down, .residual = options.residual, .allow_in_out = false}, out,
                 input.spare_workspace(), stream);
}

std::int64_t swiglu_mlp_workspace_size(std::int64_t tokens, std::int64_t hidden,
                                       std::int64_t intermediate, DType dtype, Device device) {
  check_sizes(kSwigluMlp, {{"tokens", tokens}, {"hidden", hidden}, {"intermediate", intermediate}},
              dtype, device);
  return two_layers_workspace_size(kSwigluMlp,
                                   {tokens, intermediate, hidden, dtype, Epilogue::swiglu}, device);
}

}  // namespace griffin::nn
