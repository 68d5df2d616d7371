#include <vector>

#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/dense.h"
#include "griffin/nn/elementwise.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/common/staging.h"
#include "nn/common/weight_access.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kEmbedding = "embedding";

void check_arguments(const ConstTensorView& ids, const ConstTensorView& weight,
                     const ConstTensorView& out) {
  check_operands(kEmbedding, {{"weight", weight}, {"out", out}}, {});
  check_indices(kEmbedding, {"ids", ids}, {"weight", weight});
  check_is_matrix(kEmbedding, {"weight", weight});
  if (ids.shape.rank() == Dims::kMaxRank) {
    core::fail(kEmbedding, "ids has {} dimensions, which leaves none for the width",
               Dims::kMaxRank);
  }
  std::vector<std::int64_t> shape(ids.shape.begin(), ids.shape.end());
  shape.push_back(weight.shape[1]);
  core::check_shape(kEmbedding, "out", out, Dims(shape));
  check_writable(kEmbedding, {"out", out});
  core::check_disjoint(kEmbedding, "out", out, "ids", ids);
  core::check_disjoint(kEmbedding, "out", out, "weight", weight);
}

void check_range(const ConstTensorView& ids, std::int64_t rows) {
  const Indices values(ids);
  for (std::int64_t i = 0, count = ids.numel(); i < count; ++i) {
    if (values[i] >= 0 && values[i] < rows) continue;
    core::fail(kEmbedding, "ids holds {} as element {}, but weight has {} rows", values[i], i,
               rows);
  }
}

}  // namespace

void embedding(const ConstTensorView& ids, const ConstTensorView& weight, const TensorView& out,
               StreamView stream) {
  check_arguments(ids, weight, out);
  if (out.numel() == 0) return;
  if (ids.device.is_cpu()) check_range(ids, weight.shape[0]);

  // The table is read where it lies: staging would copy all of it for the sake of a few rows.
  const std::int64_t bytes = element_size(weight.dtype);
  const StagedOutput result(kEmbedding, out, stream);
  run_job(kEmbedding, out.device,
          elementwise::Lookup{.ids = Indices(ids),
                              .table = static_cast<const std::byte*>(weight.data),
                              .table_rows = weight.shape[0],
                              .row_stride = weight.strides[0] * bytes,
                              .element_stride = weight.strides[1] * bytes,
                              .out = result.matrix()},
          stream);
  result.deliver();
  check_result(kEmbedding, {"out", out}, stream);
}

void embedding(const ConstTensorView& ids, const PackedWeight& weight, const TensorView& out,
               StreamView stream) {
  const WeightView view(weight);
  const ConstTensorView& table = detail::WeightAccess::view(view);
  if (table.device.is_cuda()) return embedding(ids, table, out, stream);
  check_arguments(ids, table, out);
  if (out.numel() == 0) return;
  check_range(ids, table.shape[0]);

  // A panel interleaves its rows. So look each up in a table where a row starts at every element.
  constexpr std::int64_t kPanel = cpu::kPanelColumns;
  const std::int64_t width = table.shape[1];
  const auto start_of = [&](std::int64_t row) {
    return row / kPanel * kPanel * width + row % kPanel;
  };
  const Indices rows(ids);
  std::vector<std::int64_t> starts(ids.numel());
  for (std::int64_t i = 0; i < std::ssize(starts); ++i) starts[i] = start_of(rows[i]);
  const Dims shape{start_of(table.shape[0] - 1) + 1, width};
  embedding({starts.data(), DType::int64, ids.shape},
            {table.data, table.dtype, shape, {1, kPanel}, table.device}, out);
}

}  // namespace griffin::nn
