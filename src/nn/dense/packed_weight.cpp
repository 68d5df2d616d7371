#include "core/arguments.h"
#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/quantized/weight.h"
#include "nn/dense/weight_access.h"
#include "nn/elementwise/embedding.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kPackedWeight = "PackedWeight";

Buffer pack(const ConstTensorView& weight, StreamView stream) {
  check_operands(kPackedWeight, {{"weight", weight}}, {});
  check_is_matrix(kPackedWeight, {"weight", weight.shape});
  if (weight.numel() == 0) return Buffer(0, weight.device);  // It may still have 2^40 rows.
  if (weight.device.is_cpu()) {
    return cpu::pack_panels(StagedInput(kPackedWeight, weight, weight.dtype, stream).matrix());
  }
  // TMA swizzles tiles as it loads them, so a GPU needs only dense rows.
  Buffer dense(core::size_in_bytes(weight), weight.device);
  copy_strided(kPackedWeight, weight, dense.view(weight.dtype, weight.shape), stream);
  return dense;
}

}  // namespace

PackedWeight::PackedWeight(const ConstTensorView& weight, StreamView stream)
    : shape_(weight.shape),
      dtype_(weight.dtype),
      memory_(std::make_shared<const Buffer>(pack(weight, stream))) {}

void embedding(const ConstTensorView& ids, const PackedWeight& weight, const TensorView& out,
               StreamView stream) {
  if (weight.quantization()) return quantized::look_up(ids, weight, out, stream);
  const WeightView view(weight);
  const ConstTensorView& table = detail::WeightAccess::view(view);
  if (table.device.is_cuda()) return embedding(ids, table, out, stream);
  elementwise::check_embedding(ids, table, out);
  if (out.numel() == 0) return;

  const core::Scratch memory("embedding", out.numel() * element_size(table.dtype), out.device, {},
                             stream);
  cpu::unpack_rows({table.data, table.dtype, table.shape[0], table.shape[1]}, ids,
                   {memory.data(), table.dtype, ids.numel(), table.shape[1]});
  copy_strided("embedding", {memory.data(), table.dtype, out.shape, out.device}, out, stream);
  check_result("embedding", {"out", out}, stream);
}

}  // namespace griffin::nn
