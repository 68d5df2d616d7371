#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/dense/input_norm.h"
#include "nn/dense/layer.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kLinear = "linear";

}  // namespace

void linear(const ConstTensorView& x, const WeightView& weight,
            const std::optional<ConstTensorView>& bias, const TensorView& out,
            const LinearOptions& options, const Workspace& workspace, StreamView stream) {
  const ConstTensorView& matrix = detail::WeightAccess::view(weight);
  check_mixed_operands(kLinear, {{"x", x}, {"out", out}}, {{"weight", matrix}}, workspace);
  check_output(kLinear, out, {"x", x}, {"weight", matrix}, linear_shape(x.shape, matrix.shape));
  check_bias(kLinear, "bias", bias, matrix, out, workspace);
  check_residual(kLinear, options.residual, out, workspace);
  check_input_norm(kLinear, options.norm, x, out, workspace);
  Layer layer{.weight = weight,
              .epilogue = epilogue_for(kLinear, options.activation),
              .bias = bias,
              .residual = options.residual};
  const NormedInput input(kLinear, x, options.norm, layer, workspace, stream);
  run_one_layer(kLinear, input.view(), layer, out, input.spare_workspace(), stream);
}

std::int64_t linear_workspace_size(std::int64_t tokens, std::int64_t in_features,
                                   std::int64_t out_features, DType dtype, Device device) {
  check_sizes(kLinear,
              {{"tokens", tokens}, {"in_features", in_features}, {"out_features", out_features}},
              dtype, device);
  return gemm_scratch_size(kLinear, device, {tokens, out_features, in_features, dtype});
}

}  // namespace griffin::nn
