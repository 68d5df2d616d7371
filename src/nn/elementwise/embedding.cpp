#include <vector>

#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/elementwise.h"
#include "nn/checks.h"
#include "nn/elementwise/jobs.h"
#include "nn/run_job.h"
#include "nn/staging.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kOperation = "embedding";

void check_arguments(const ConstTensorView& ids, const ConstTensorView& weight,
                     const ConstTensorView& out) {
  check_operands(kOperation, {{"weight", weight}, {"out", out}}, {});
  check_indices(kOperation, {"ids", ids}, {"weight", weight});
  check_is_matrix(kOperation, {"weight", weight});
  if (ids.shape.rank() == Dims::kMaxRank) {
    core::fail(kOperation, "ids has {} dimensions, which leaves none for the width",
               Dims::kMaxRank);
  }
  std::vector<std::int64_t> shape(ids.shape.begin(), ids.shape.end());
  shape.push_back(weight.shape[1]);
  core::check_shape(kOperation, "out", out, Dims(shape));
  check_writable(kOperation, {"out", out});
  core::check_disjoint(kOperation, "out", out, "ids", ids);
  core::check_disjoint(kOperation, "out", out, "weight", weight);
}

void check_range(const ConstTensorView& ids, std::int64_t rows) {
  const Indices values(ids);
  for (std::int64_t i = 0, count = ids.numel(); i < count; ++i) {
    if (values[i] >= 0 && values[i] < rows) continue;
    core::fail(kOperation, "ids holds {} as element {}, but weight has {} rows", values[i], i,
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
  const StagedOutput result(kOperation, out, stream);
  run_job(kOperation, out.device,
          elementwise::Lookup{.ids = Indices(ids),
                              .table = static_cast<const std::byte*>(weight.data),
                              .table_rows = weight.shape[0],
                              .row_stride = weight.strides[0] * bytes,
                              .element_stride = weight.strides[1] * bytes,
                              .out = result.matrix()},
          stream);
  result.deliver();
  check_result(kOperation, {"out", out}, stream);
}

}  // namespace griffin::nn
