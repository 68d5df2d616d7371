#include <vector>

#include "core/arguments.h"
#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/quantized/weight.h"
#include "nn/dense/weight_access.h"
#include "nn/elementwise/embedding.h"
#include "nn/elementwise/indices.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kPackedWeight = "PackedWeight";

Buffer pack(const ConstTensorView& weight, StreamView stream) {
  check_operands(kPackedWeight, {{"weight", weight}}, {});
  check_is_matrix(kPackedWeight, {"weight", weight.shape});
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

  // A panel interleaves its rows, so each is a strided run of the buffer. View the buffer as a
  // table whose row i starts at element i, and turn each id into its row's first element.
  constexpr std::int64_t kPanel = cpu::kPanelColumns;
  const std::int64_t width = table.shape[1];
  const auto start_of = [&](std::int64_t row) {
    return row / kPanel * kPanel * width + row % kPanel;
  };
  const Indices rows(ids);
  std::vector<std::int64_t> starts;
  starts.reserve(ids.numel());
  for (const core::Range slice : cpu::Slices({0, ids.numel()})) {
    for (std::int64_t i = slice.begin; i < slice.end; ++i) starts.push_back(start_of(rows[i]));
  }
  const Dims shape{start_of(table.shape[0] - 1) + 1, width};
  embedding({starts.data(), DType::int64, ids.shape},
            {table.data, table.dtype, shape, {1, kPanel}, table.device}, out);
}

}  // namespace griffin::nn
