// Brings any layer down to what a back end multiplies: one format, and columns as they are stored.
#include "nn/dense/quantized/layer.h"

#include "core/arguments.h"
#include "core/gpu.h"
#include "core/scratch.h"
#include "nn/common/staging.h"
#include "nn/dense/quantized/backends.h"
#include "nn/dense/quantized/weight.h"
#include "nn/dense/weight_access.h"

namespace griffin::nn::quantized {
namespace {

const detail::Quantized* quantized_part(const WeightView& weight) {
  return detail::WeightAccess::quantized(weight);
}

/// What the steps of one public call share.
struct Context {
  std::string_view operation;
  Device device;
  DType dtype;  ///< Of the kernels' input.
  Workspace spare;
  StreamView stream;
};

Context context_of(std::string_view operation, const ConstTensorView& x, const Workspace& workspace,
                   StreamView stream) {
  // This checks the workspace's device and alignment, and takes nothing.
  const core::Scratch check(operation, workspace.data != nullptr ? workspace.size : 0, x.device,
                            workspace, stream);
  return {operation, x.device, x.device.is_cpu() ? DType::float32 : x.dtype,
          check.data() != nullptr ? workspace : Workspace{}, stream};
}

/// A matrix of the context's type, which takes the front of the spare workspace if it fits there.
class Temporary {
 public:
  Temporary(Context& context, const Dims& shape)
      : view_(nullptr, context.dtype, shape, context.device),
        bytes_(core::round_up(core::size_in_bytes(view_), core::kBufferAlignment)),
        memory_(context.operation, bytes_, context.device,
                bytes_ <= context.spare.size ? context.spare : Workspace{}, context.stream) {
    view_.data = memory_.data();
    if (bytes_ == 0 || bytes_ > context.spare.size) return;
    context.spare = {memory_.data() + bytes_, context.spare.size - bytes_, context.device};
  }

  [[nodiscard]] const TensorView& view() const { return view_; }

 private:
  TensorView view_;
  std::int64_t bytes_;
  core::Scratch memory_;
};

/// Whether one kernel can read both.
bool are_alike(const WeightView& weight, const WeightView& gate) {
  const detail::Quantized* a = quantized_part(weight);
  const detail::Quantized* b = quantized_part(gate);
  return a != nullptr && b != nullptr && a->format == b->format && a->order == b->order;
}

bool try_kernel(Context context, const ConstTensorView& x, const Layer& layer,
                const TensorView& out) {
  const auto& [operation, device, dtype, spare, stream] = context;
  const detail::Quantized& quantized = *quantized_part(layer.weight);
  const StagedInput input(operation, x, dtype, stream);
  const StagedOutput result(operation, out, stream);
  const auto weight_of = [&context](const WeightView& weight) {
    const ConstTensorView& view = detail::WeightAccess::view(weight);
    return Weight{.matrix = {view.data, context.dtype, view.shape[0], view.shape[1]},
                  .is_final = true};
  };
  Gemm gemm{.operation = operation,
            .device = device,
            .input = input.matrix(),
            .weight = weight_of(layer.weight),
            .out = result.matrix(),
            .epilogue = layer.epilogue};
  if (layer.gate) gemm.gate = weight_of(*layer.gate);

  std::optional<Temporary> sorted;
  if (!quantized.order.empty()) {
    const ConstMatrix& given = input.matrix();
    const Dims shape{given.rows, given.columns};
    const TensorView& view = sorted.emplace(context, shape).view();
    gather_columns(operation, {given.data, dtype, shape, {given.pitch, 1}, device},
                   quantized.orders.data(), view, stream);
    gemm.input = {view.data, dtype, given.rows, given.columns};
  }
  std::optional<StagedInput> bias;
  std::optional<StagedInput> residual;
  if (layer.bias) {
    gemm.bias_dtype = device.is_cpu() ? layer.bias->dtype : dtype;
    gemm.bias = bias.emplace(operation, *layer.bias, gemm.bias_dtype, stream).matrix().data;
  }
  if (layer.residual)
    gemm.residual = residual.emplace(operation, *layer.residual, out.dtype, stream).matrix();

  const Product product{gemm, quantized.format, spare, layer.fusions};
  bool done = false;
  if (device.is_cpu()) {
    done = cpu::multiply(product);
  } else if constexpr (core::kCudaBuilt) {
    done = cuda::multiply(product, stream);
  }
  if (done) result.deliver();
  return done;
}

void run_expanded(Context context, const ConstTensorView& x, Layer layer, const TensorView& out) {
  const auto expand = [&](WeightView& weight, std::optional<Temporary>& memory) {
    const TensorView& values = memory.emplace(context, weight.shape()).view();
    expand_rows(context.operation, weight, nullptr, values, context.stream);
    weight = values;
  };
  std::optional<Temporary> weight;
  std::optional<Temporary> gate;
  expand(layer.weight, weight);
  if (layer.gate) expand(*layer.gate, gate);
  run_one_layer(context.operation, x, layer, out, {}, context.stream);
}

/// The layer's gate, if it has one, is like its weight.
void run_uniform(const Context& context, const ConstTensorView& x, const Layer& layer,
                 const TensorView& out) {
  if (!is_in(layer)) return run_one_layer(context.operation, x, layer, out, {}, context.stream);
  if (x.shape[-1] == 0 || !try_kernel(context, x, layer, out)) run_expanded(context, x, layer, out);
}

void run_any(Context context, const ConstTensorView& x, const Layer& layer, const TensorView& out) {
  if (out.numel() == 0) return;
  if (!layer.gate || !is_in(layer) || are_alike(layer.weight, *layer.gate))
    return run_uniform(context, x, layer, out);
  const Temporary gate(context, out.shape);
  run_uniform(context, x, {.weight = *layer.gate}, gate.view());
  run_uniform(context, x, {.weight = layer.weight}, out);
  silu_mul(gate.view(), out, out, context.stream);
}

}  // namespace

bool is_in(const Layer& layer) {
  return quantized_part(layer.weight) != nullptr ||
         (layer.gate && quantized_part(*layer.gate) != nullptr);
}

bool takes_fusions(const ConstTensorView& x, const Layer& layer) {
  if constexpr (core::kCudaBuilt) {
    const detail::Quantized* quantized = quantized_part(layer.weight);
    return x.device.is_cuda() && quantized != nullptr && quantized->order.empty() &&
           (!layer.gate || are_alike(layer.weight, *layer.gate)) &&
           cuda::takes_fusions({row_count(x.shape), layer.weight.shape()[0], x.shape[-1], x.dtype},
                               quantized->format, layer.fusions);
  }
  return false;
}

void run(std::string_view operation, const ConstTensorView& x, const Layer& layer,
         const TensorView& out, const Workspace& workspace, StreamView stream) {
  run_any(context_of(operation, x, workspace, stream), x, layer, out);
  check_result(operation, {"out", out}, stream);
}

void run(std::string_view operation, const ConstTensorView& x, const Layer& first,
         const Layer& second, const TensorView& out, const Workspace& workspace,
         StreamView stream) {
  Context context = context_of(operation, x, workspace, stream);
  const Temporary activations(context, {row_count(x.shape), first.weight.shape()[0]});
  run_any(context, x, first, activations.view());
  run_any(context, activations.view(), second, out);
  check_result(operation, {"out", out}, stream);
}

}  // namespace griffin::nn::quantized
