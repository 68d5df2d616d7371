#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/dense/layer.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

using detail::WeightAccess;

constexpr std::string_view kFfn = "ffn";

void check_matrices(const ConstTensorView& x, const ConstTensorView& w1, const ConstTensorView& w2,
                    const ConstTensorView& out, const Workspace& workspace) {
  check_mixed_operands(kFfn, {{"x", x}, {"out", out}}, {{"w1", w1}, {"w2", w2}}, workspace);
  check_weight(kFfn, {"x", x.shape}, {"w1", w1.shape}, "intermediate");
  core::check_shape(kFfn, "w2", w2, {w1.shape[1], w1.shape[0]});
  core::check_shape(kFfn, "out", out, x.shape);

  check_writable(kFfn, {"out", out});
  check_same_or_disjoint(kFfn, {"out", out}, {"x", x});
  core::check_disjoint(kFfn, "out", out, "w1", w1);
  core::check_disjoint(kFfn, "out", out, "w2", w2);
}

Epilogue first_epilogue(const FfnOptions& options) {
  const Epilogue epilogue = epilogue_for(kFfn, options.activation);
  if (options.approximate != GeluApproximation::tanh) return epilogue;
  if (epilogue == Epilogue::gelu_erf || epilogue == Epilogue::gelu_tanh) return Epilogue::gelu_tanh;
  core::fail(kFfn, "approximate is tanh, but activation is {}, which is not GELU",
             epilogue == Epilogue::none ? "none" : name_of(epilogue));
}

}  // namespace

void ffn(const ConstTensorView& x, const WeightView& w1, const std::optional<ConstTensorView>& b1,
         const WeightView& w2, const std::optional<ConstTensorView>& b2, const TensorView& out,
         const FfnOptions& options, const Workspace& workspace, StreamView stream) {
  check_matrices(x, WeightAccess::view(w1), WeightAccess::view(w2), out, workspace);
  check_bias(kFfn, "b1", b1, WeightAccess::view(w1), out, workspace);
  check_bias(kFfn, "b2", b2, WeightAccess::view(w2), out, workspace);
  check_residual(kFfn, options.residual, out, workspace);
  run_two_layers(kFfn, x, {.weight = w1, .epilogue = first_epilogue(options), .bias = b1},
                 {.weight = w2, .bias = b2, .residual = options.residual}, out, workspace, stream);
}

std::int64_t ffn_workspace_size(std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate,
                                DType dtype, Device device) {
  check_sizes(kFfn, {{"tokens", tokens}, {"hidden", hidden}, {"intermediate", intermediate}}, dtype,
              device);
  return two_layers_workspace_size(kFfn, {tokens, intermediate, hidden, dtype, Epilogue::gelu_erf},
                                   device);
}

}  // namespace griffin::nn
