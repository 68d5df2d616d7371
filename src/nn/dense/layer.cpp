#include "nn/dense/layer.h"

#include <algorithm>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/partition.h"
#include "core/scratch.h"
#include "nn/common/staging.h"
#include "nn/dense/cuda/hopper/matvec.h"
#include "nn/dense/input_dtype.h"
#include "nn/dense/quantized/layer.h"
#include "nn/dense/staged_weight.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn {
namespace {

std::int64_t activation_bytes(std::string_view operation, const GemmShape& first, Device device) {
  if (static_cast<double>(first.m) * static_cast<double>(first.n) > kMostActivations) {
    core::fail(operation, "{} tokens of intermediate size {} are too many", first.m, first.n);
  }
  return core::round_up(first.m * first.n * element_size(gemm_input_dtype(device, first.dtype)),
                        core::kBufferAlignment);
}

/// The type in which the GEMM reads a weight. A GPU has no kernel for float32 activations with
/// 16-bit weights, so it gets a widened copy.
DType product_dtype(const ConstTensorView& x, const WeightView& weight) {
  return x.device.is_cpu() ? weight.dtype() : x.dtype;
}

/// A workspace is sized for the weights' type, and so does not serve a widened copy.
Workspace usable(const Workspace& workspace, const GemmShape& shape, const WeightView& weight) {
  return shape.dtype == weight.dtype() ? workspace : Workspace{};
}

bool runs_as_matvec(std::string_view operation, const ConstTensorView& x, const Layer& layer) {
  const auto is_ready = [&](const WeightView& weight) {
    return detail::WeightAccess::is_packed(weight) && weight.dtype() == x.dtype;
  };
  if constexpr (core::kCudaBuilt) {
    return x.device.is_cuda() && !quantized::is_in(layer) && is_ready(layer.weight) &&
           (!layer.gate || is_ready(*layer.gate)) &&
           hopper::has_matvec(operation, x.device,
                              {row_count(x.shape), layer.weight.shape()[0], x.shape[-1], x.dtype});
  }
  return false;
}

}  // namespace

void check_sizes(std::string_view operation,
                 std::initializer_list<std::pair<std::string_view, std::int64_t>> sizes,
                 DType dtype, Device device) {
  if (std::ranges::any_of(sizes, [](const auto& size) { return size.second < 0; })) {
    std::string list;
    for (const auto& [name, size] : sizes) {
      list += fmt::format("{}{} {}", list.empty() ? "" : ", ", name, size);
    }
    core::fail(operation, "a size is negative: {}", list);
  }
  check_floating_point(operation, "dtype", dtype);
  if (device.is_cuda()) core::require_gpu(operation, device);
}

void check_output(std::string_view operation, const ConstTensorView& out, const Operand& x,
                  const Operand& weight, const Dims& shape) {
  core::check_shape(operation, "out", out, shape);
  check_writable(operation, {"out", out});
  core::check_disjoint(operation, "out", out, x.name, x.view);
  core::check_disjoint(operation, "out", out, weight.name, weight.view);
}

void check_bias(std::string_view operation, std::string_view name,
                const std::optional<ConstTensorView>& bias, const ConstTensorView& weight,
                const ConstTensorView& out, const Workspace& workspace) {
  if (!bias) return;
  check_operands(operation,
                 {bias->dtype == weight.dtype ? Operand{"weight", weight} : Operand{"out", out},
                  {name, *bias}},
                 workspace);
  core::check_shape(operation, name, *bias, {weight.shape[0]});
  core::check_disjoint(operation, "out", out, name, *bias);
}

void check_residual(std::string_view operation, const std::optional<ConstTensorView>& residual,
                    const ConstTensorView& out, const Workspace& workspace) {
  if (!residual) return;
  check_operands(operation, {{"out", out}, {"residual", *residual}}, workspace);
  core::check_shape(operation, "residual", *residual, out.shape);
  check_same_or_disjoint(operation, {"out", out}, {"residual", *residual});
}

Epilogue epilogue_for(std::string_view operation, Activation activation) {
  switch (activation) {
    case Activation::none:
      return Epilogue::none;
    case Activation::silu:
      return Epilogue::silu;
    case Activation::gelu:
      return Epilogue::gelu_erf;
    case Activation::gelu_tanh:
      return Epilogue::gelu_tanh;
    case Activation::relu:
      return Epilogue::relu;
  }
  core::fail(operation, "activation is {}, which names none", static_cast<int>(activation));
}

bool takes_fusions(std::string_view operation, const ConstTensorView& x, const Layer& layer) {
  if (quantized::is_in(layer)) return quantized::takes_fusions(x, layer);
  return runs_as_matvec(operation, x, layer);
}

bool run_layer(std::string_view operation, const ConstTensorView& x, const Layer& layer,
               const TensorView& out, std::byte* scratch, StreamView stream) {
  const ConstTensorView& given = detail::WeightAccess::view(layer.weight);
  const DType dtype = product_dtype(x, layer.weight);
  const StagedWeight weight(operation, layer.weight, dtype, layer.allow_in_out, stream);
  const StagedInput input(operation, x, input_dtype(x, row_count(x.shape), weight.weight()),
                          stream);
  const StagedOutput result(operation, out, stream);
  Gemm gemm{.operation = operation,
            .device = x.device,
            .input = input.matrix(),
            .weight = weight.weight(),
            .out = result.matrix(),
            .epilogue = layer.epilogue};
  if (layer.weight_is_final && gemm.weight.matrix.data == given.data) gemm.weight.is_final = true;
  std::optional<StagedWeight> gate;
  std::optional<StagedInput> bias;
  std::optional<StagedInput> residual;
  if (layer.gate)
    gemm.gate = gate.emplace(operation, *layer.gate, dtype, layer.allow_in_out, stream).weight();
  if (layer.bias) {
    gemm.bias_dtype = x.device.is_cpu() ? layer.bias->dtype : dtype;
    gemm.bias = bias.emplace(operation, *layer.bias, gemm.bias_dtype, stream).matrix().data;
  }
  if (layer.residual)
    gemm.residual = residual.emplace(operation, *layer.residual, out.dtype, stream).matrix();
  bool settled = false;
  if (!runs_as_matvec(operation, x, layer)) {
    settled = run_gemm(gemm, scratch, stream);
  } else if constexpr (core::kCudaBuilt) {
    hopper::run_matvec(gemm, layer.fusions, stream);
  }
  result.deliver();
  return settled;
}

void run_one_layer(std::string_view operation, const ConstTensorView& x, const Layer& layer,
                   const TensorView& out, const Workspace& workspace, StreamView stream) {
  if (out.numel() == 0) return;
  if (quantized::is_in(layer)) return quantized::run(operation, x, layer, out, workspace, stream);
  const GemmShape shape{row_count(x.shape), out.shape[-1], x.shape[-1],
                        product_dtype(x, layer.weight), layer.epilogue};
  const core::Scratch scratch(operation, gemm_scratch_size(operation, x.device, shape), x.device,
                              usable(workspace, shape, layer.weight), stream);
  run_layer(operation, x, layer, out, scratch.data(), stream);
  check_result(operation, {"out", out}, stream);
}

std::int64_t two_layers_workspace_size(std::string_view operation, const GemmShape& first,
                                       Device device) {
  const GemmShape second{first.m, first.k, first.n, first.dtype};
  const std::int64_t activations = activation_bytes(operation, first, device);
  return activations + std::max(gemm_scratch_size(operation, device, first),
                                gemm_scratch_size(operation, device, second));
}

void run_two_layers(std::string_view operation, const ConstTensorView& x, const Layer& first,
                    const Layer& second, const TensorView& out, const Workspace& workspace,
                    StreamView stream) {
  if (out.numel() == 0) return;
  if (quantized::is_in(first) || quantized::is_in(second))
    return quantized::run(operation, x, first, second, out, workspace, stream);
  const GemmShape shape{row_count(x.shape), first.weight.shape()[0], x.shape[-1],
                        product_dtype(x, first.weight), first.epilogue};
  const core::Scratch memory(operation, two_layers_workspace_size(operation, shape, x.device),
                             x.device, usable(workspace, shape, first.weight), stream);
  const TensorView activations(memory.data(), gemm_input_dtype(x.device, x.dtype),
                               {shape.m, shape.n}, x.device);
  std::byte* scratch = memory.data() + activation_bytes(operation, shape, x.device);
  Layer last = second;
  last.weight_is_final = run_layer(operation, x, first, activations, scratch, stream);
  run_layer(operation, activations, last, out, scratch, stream);
  check_result(operation, {"out", out}, stream);
}

}  // namespace griffin::nn
