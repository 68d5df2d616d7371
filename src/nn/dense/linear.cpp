#include "core/arguments.h"
#include "core/fail.h"
#include "core/scratch.h"
#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/dense/layer.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kLinear = "linear";
constexpr std::string_view kMatmul = "matmul";

Epilogue epilogue_for(Activation activation) {
  switch (activation) {
    case Activation::none:
      return Epilogue::none;
    case Activation::silu:
      return Epilogue::silu;
    case Activation::gelu:
      return Epilogue::gelu_erf;
    case Activation::gelu_tanh:
      return Epilogue::gelu_tanh;
  }
  core::fail(kLinear, "activation is {}, which names none", static_cast<int>(activation));
}

void check_output(std::string_view operation, const ConstTensorView& out, const Operand& x,
                  const Operand& weight, const Dims& shape) {
  core::check_shape(operation, "out", out, shape);
  check_writable(operation, {"out", out});
  core::check_disjoint(operation, "out", out, x.name, x.view);
  core::check_disjoint(operation, "out", out, weight.name, weight.view);
}

void run(std::string_view operation, const ConstTensorView& x, const Layer& layer,
         const TensorView& out, const Workspace& workspace, StreamView stream) {
  if (out.numel() == 0) return;
  const GemmShape shape{row_count(x.shape), out.shape[-1], x.shape[-1], x.dtype, layer.epilogue};
  const core::Scratch scratch(operation, gemm_scratch_size(operation, x.device, shape), x.device,
                              workspace, stream);
  run_layer(operation, x, layer, out, scratch.data(), stream);
  check_result(operation, {"out", out}, stream);
}

}  // namespace

void matmul(const ConstTensorView& a, const ConstTensorView& b, const TensorView& out,
            const Workspace& workspace, StreamView stream) {
  check_operands(kMatmul, {{"a", a}, {"b", b}, {"out", out}}, workspace);
  check_output(kMatmul, out, {"a", a}, {"b", b}, matmul_shape(a.shape, b.shape));
  run(kMatmul, a, {.weight = transposed(b)}, out, workspace, stream);
}

std::int64_t matmul_workspace_size(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                                   DType dtype, Device device) {
  check_sizes(kMatmul, {{"rows", rows}, {"depth", depth}, {"columns", columns}}, dtype, device);
  return gemm_scratch_size(kMatmul, device, {rows, columns, depth, dtype});
}

void linear(const ConstTensorView& x, const WeightView& weight,
            const std::optional<ConstTensorView>& bias, const TensorView& out,
            const LinearOptions& options, const Workspace& workspace, StreamView stream) {
  const ConstTensorView& matrix = detail::WeightAccess::view(weight);
  check_operands(kLinear, {{"x", x}, {"weight", matrix}, {"out", out}}, workspace);
  check_output(kLinear, out, {"x", x}, {"weight", matrix}, linear_shape(x.shape, matrix.shape));
  check_bias(kLinear, "bias", bias, matrix.shape[0], out, workspace);
  check_residual(kLinear, options.residual, out, workspace);
  run(kLinear, x,
      {.weight = weight,
       .epilogue = epilogue_for(options.activation),
       .bias = bias,
       .residual = options.residual},
      out, workspace, stream);
}

std::int64_t linear_workspace_size(std::int64_t tokens, std::int64_t in_features,
                                   std::int64_t out_features, DType dtype, Device device) {
  check_sizes(kLinear,
              {{"tokens", tokens}, {"in_features", in_features}, {"out_features", out_features}},
              dtype, device);
  return gemm_scratch_size(kLinear, device, {tokens, out_features, in_features, dtype});
}

}  // namespace griffin::nn
