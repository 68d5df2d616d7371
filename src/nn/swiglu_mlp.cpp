#include "core/arguments.h"
#include "griffin/nn/dense.h"
#include "nn/checks.h"
#include "nn/layer.h"
#include "nn/weight_access.h"

namespace griffin::nn {
namespace {

using detail::WeightAccess;

constexpr std::string_view kOperation = "swiglu_mlp";

void check_arguments(const ConstTensorView& x, const ConstTensorView& gate,
                     const ConstTensorView& up, const ConstTensorView& down,
                     const ConstTensorView& out, const Workspace& workspace) {
  check_operands(kOperation, {{"x", x}, {"gate", gate}, {"up", up}, {"down", down}, {"out", out}},
                 workspace);
  check_weight(kOperation, {"x", x}, {"gate", gate}, "intermediate");
  core::check_shape(kOperation, "up", up, gate.shape);
  core::check_shape(kOperation, "down", down, {gate.shape[1], gate.shape[0]});
  core::check_shape(kOperation, "out", out, x.shape);

  check_writable(kOperation, {"out", out});
  check_same_or_disjoint(kOperation, {"out", out}, {"x", x});
  core::check_disjoint(kOperation, "out", out, "gate", gate);
  core::check_disjoint(kOperation, "out", out, "up", up);
  core::check_disjoint(kOperation, "out", out, "down", down);
}

}  // namespace

void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const Workspace& workspace,
                StreamView stream) {
  check_arguments(x, WeightAccess::view(gate), WeightAccess::view(up), WeightAccess::view(down),
                  out, workspace);
  run_two_layers(kOperation, x,
                 {.weight = up, .epilogue = Epilogue::swiglu, .gate = gate, .allow_in_out = false},
                 {.weight = down, .allow_in_out = false}, out, workspace, stream);
}

std::int64_t swiglu_mlp_workspace_size(std::int64_t tokens, std::int64_t hidden,
                                       std::int64_t intermediate, DType dtype, Device device) {
  check_sizes(kOperation, {{"tokens", tokens}, {"hidden", hidden}, {"intermediate", intermediate}},
              dtype, device);
  return two_layers_workspace_size(kOperation,
                                   {tokens, intermediate, hidden, dtype, Epilogue::swiglu}, device);
}

}  // namespace griffin::nn
