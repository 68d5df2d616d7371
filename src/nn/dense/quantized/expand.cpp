// Reading a quantised weight's values back: `dequantize` and `embedding`.
#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "nn/common/checks.h"
#include "nn/common/staging.h"
#include "nn/dense/quantized/backends.h"
#include "nn/dense/quantized/weight.h"
#include "nn/dense/weight_access.h"
#include "nn/elementwise/embedding.h"

namespace griffin::nn {
namespace quantized {
namespace {

void expand_as_stored(std::string_view operation, const WeightView& weight,
                      const ConstTensorView* ids, const TensorView& out, StreamView stream) {
  const ConstTensorView& packed = detail::WeightAccess::view(weight);
  const StagedOutput result(operation, out, stream);
  const Expansion expansion{.operation = operation,
                            .device = out.device,
                            .weight = {packed.data, packed.dtype, packed.shape[0], packed.shape[1]},
                            .format = detail::WeightAccess::quantized(weight)->format,
                            .ids = ids != nullptr ? std::optional(Indices(*ids)) : std::nullopt,
                            .out = result.matrix()};
  if (out.device.is_cpu()) {
    cpu::expand(expansion);
  } else if constexpr (core::kCudaBuilt) {
    cuda::expand(expansion, stream);
  }
  result.deliver();
}

}  // namespace

void gather_columns(std::string_view operation, const ConstTensorView& from, const void* order,
                    const TensorView& to, StreamView stream) {
  const StagedInput source(operation, from, from.dtype, stream);
  const StagedOutput result(operation, to, stream);
  // Transposed, the columns are a table's rows.
  const auto transpose = [&]<class Void>(const BasicMatrix<Void>& matrix) {
    return BasicTensorView<Void>(matrix.data, matrix.dtype, {matrix.columns, matrix.rows},
                                 {1, matrix.pitch}, to.device);
  };
  embedding({order, DType::int32, {to.shape[-1]}, to.device}, transpose(source.matrix()),
            transpose(result.matrix()), stream);
  result.deliver();
}

void expand_rows(std::string_view operation, const WeightView& weight, const ConstTensorView* ids,
                 const TensorView& out, StreamView stream) {
  if (out.numel() == 0) return;
  const detail::Quantized& quantized = *detail::WeightAccess::quantized(weight);
  if (quantized.order.empty()) return expand_as_stored(operation, weight, ids, out, stream);
  const core::Scratch memory(operation, core::size_in_bytes(out), out.device, {}, stream);
  const TensorView sorted(memory.data(), out.dtype, out.shape, out.device);
  expand_as_stored(operation, weight, ids, sorted, stream);
  const auto* orders = static_cast<const std::int32_t*>(quantized.orders.data());
  gather_columns(operation, sorted, orders + quantized.order.size(), out, stream);
}

void look_up(const ConstTensorView& ids, const PackedWeight& weight, const TensorView& out,
             StreamView stream) {
  const WeightView view(weight);
  elementwise::check_embedding(ids, detail::WeightAccess::view(view), out);
  expand_rows("embedding", view, &ids, out, stream);
}

}  // namespace quantized

void dequantize(const PackedWeight& weight, const TensorView& out, StreamView stream) {
  constexpr std::string_view kDequantize = "dequantize";
  if (!weight.quantization()) core::fail(kDequantize, "weight is not quantised");
  check_operands(kDequantize, {{"out", out}}, {});
  core::check_same_device(kDequantize, "out", out, "weight", weight.device());
  core::check_shape(kDequantize, "out", out, weight.shape());
  check_writable(kDequantize, {"out", out});
  quantized::expand_rows(kDequantize, weight, nullptr, out, stream);
}

}  // namespace griffin::nn
