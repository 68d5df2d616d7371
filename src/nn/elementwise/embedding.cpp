#include "nn/elementwise/embedding.h"

#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/elementwise.h"
#include "nn/common/checks.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/run_job.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kEmbedding = "embedding";

void check_range(const ConstTensorView& ids, std::int64_t rows) {
  const Indices values(ids);
  for (const core::Range slice : cpu::Slices({0, ids.numel()})) {
    for (std::int64_t i = slice.begin; i < slice.end; ++i) {
      if (values[i] >= 0 && values[i] < rows) continue;
      core::fail(kEmbedding, "ids holds {} as element {}, but weight has {} rows", values[i], i,
                 rows);
    }
  }
}

}  // namespace

void elementwise::check_embedding(const ConstTensorView& ids, const ConstTensorView& weight,
                                  const ConstTensorView& out) {
  if (out.dtype == DType::float32 && weight.dtype != DType::float32) {
    check_floating_point(kEmbedding, "weight", weight.dtype);
    check_mixed_operands(kEmbedding, {{"out", out}}, {{"weight", weight}}, {});
  } else {
    check_operands(kEmbedding, {{"weight", weight}, {"out", out}}, {});
  }
  check_indices(kEmbedding, {"ids", ids}, {"weight", weight});
  core::check_shape(kEmbedding, "out", out, embedding_shape(ids.shape, weight.shape));
  check_writable(kEmbedding, {"out", out});
  core::check_disjoint(kEmbedding, "out", out, "ids", ids);
  core::check_disjoint(kEmbedding, "out", out, "weight", weight);
  if (ids.device.is_cpu() && out.numel() > 0) check_range(ids, weight.shape[0]);
}

void embedding(const ConstTensorView& ids, const ConstTensorView& weight, const TensorView& out,
               StreamView stream) {
  elementwise::check_embedding(ids, weight, out);
  if (out.numel() == 0) return;

  if (out.dtype != weight.dtype) {
    const core::Scratch memory(kEmbedding, out.numel() * element_size(weight.dtype), out.device, {},
                               stream);
    const TensorView narrow(memory.data(), weight.dtype, out.shape, out.device);
    embedding(ids, weight, narrow, stream);
    return copy_strided(kEmbedding, narrow, out, stream);
  }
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

}  // namespace griffin::nn
