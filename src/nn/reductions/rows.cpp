#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "griffin/nn/reductions.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/reductions/jobs.h"

namespace griffin::nn {
namespace {

using reductions::RowFunction;

/// The arguments of any of the three.
struct Call {
  std::string_view operation;
  RowFunction function;
  const ConstTensorView& x;
  const std::optional<ConstTensorView>& weight;
  const std::optional<ConstTensorView>& bias;
  const TensorView& out;
  const NormOptions& options;
};

void check_like_x(const Call& call, const Operand& operand, const Dims& shape) {
  check_operands(call.operation, {{"x", call.x}, operand}, {});
  core::check_shape(call.operation, operand.name, operand.view, shape);
}

void check_output(const Call& call, const Operand& output) {
  const std::string_view operation = call.operation;
  check_like_x(call, output, call.x.shape);
  check_writable(operation, output);
  check_same_or_disjoint(operation, output, {"x", call.x});
  if (call.options.residual) {
    check_same_or_disjoint(operation, output, {"residual", *call.options.residual});
  }
  if (call.weight)
    core::check_disjoint(operation, output.name, output.view, "weight", *call.weight);
  if (call.bias) core::check_disjoint(operation, output.name, output.view, "bias", *call.bias);
}

void check_arguments(const Call& call) {
  const std::string_view operation = call.operation;
  const auto& [eps, residual, residual_out] = call.options;
  check_has_dimension(operation, {"x", call.x.shape});
  check_eps(operation, "eps", eps);
  if (call.weight) check_like_x(call, {"weight", *call.weight}, {call.x.shape[-1]});
  if (call.bias) check_like_x(call, {"bias", *call.bias}, {call.x.shape[-1]});
  if (residual) check_like_x(call, {"residual", *residual}, call.x.shape);
  check_output(call, {"out", call.out});
  if (!residual_out) return;
  if (!residual) core::fail(operation, "residual_out is given, but residual is not");
  check_output(call, {"residual_out", *residual_out});
  core::check_disjoint(operation, "residual_out", *residual_out, "out", call.out);
}

void normalise_rows(const Call& call, StreamView stream) {
  check_arguments(call);
  if (call.out.numel() == 0) return;
  const std::string_view operation = call.operation;
  const Device device = call.x.device;

  const auto stage = [&](std::optional<StagedInput>& staged,
                         const std::optional<ConstTensorView>& view) {
    return view ? staged.emplace(operation, *view, view->dtype, stream).matrix() : ConstMatrix{};
  };
  std::optional<StagedInput> residual;
  std::optional<StagedInput> weight;
  std::optional<StagedInput> bias;
  std::optional<StagedOutput> sum;
  if (call.options.residual_out) sum.emplace(operation, *call.options.residual_out, stream);
  const StagedInput x(operation, call.x, call.x.dtype, stream);
  const StagedOutput result(operation, call.out, stream);
  const core::GpuInfo* gpu = device.is_cuda() ? &core::require_gpu(operation, device) : nullptr;
  run_job(operation, device,
          reductions::Rows{.function = call.function,
                           .x = x.matrix(),
                           .out = result.matrix(),
                           .residual = stage(residual, call.options.residual),
                           .residual_out = sum ? sum->matrix() : Matrix{},
                           .weight = stage(weight, call.weight).data,
                           .bias = stage(bias, call.bias).data,
                           .eps = call.options.eps,
                           .processors = gpu != nullptr ? gpu->processors : 0,
                           .l2_cache = gpu != nullptr ? gpu->l2_cache : 0},
          stream);
  if (sum) sum->deliver();
  result.deliver();
  check_result(operation, {"out", call.out}, stream);
}

}  // namespace

void layer_norm(const ConstTensorView& x, const std::optional<ConstTensorView>& weight,
                const std::optional<ConstTensorView>& bias, const TensorView& out,
                const NormOptions& options, StreamView stream) {
  normalise_rows({"layer_norm", RowFunction::layer_norm, x, weight, bias, out, options}, stream);
}

void rms_norm(const ConstTensorView& x, const std::optional<ConstTensorView>& weight,
              const TensorView& out, const NormOptions& options, StreamView stream) {
  normalise_rows({"rms_norm", RowFunction::rms_norm, x, weight, std::nullopt, out, options},
                 stream);
}

void softmax(const ConstTensorView& x, const TensorView& out, StreamView stream) {
  normalise_rows({"softmax", RowFunction::softmax, x, std::nullopt, std::nullopt, out, {}}, stream);
}

}  // namespace griffin::nn
