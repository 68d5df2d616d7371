#include "nn/reductions/pool.h"

#include "core/arguments.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "nn/common/checks.h"
#include "nn/common/cpu/shares.h"
#include "nn/common/run_job.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/reductions/plan.h"

namespace griffin::nn {

void reductions::run_on_cpu(std::string_view operation, const Pool& job) {
  const std::int64_t each = (job.x.rows / job.out.rows + 1) * job.out.columns;
  core::dispatch(operation, core::kFloatTypes, job.x.dtype, [&]<DType kType>(core::Tag<kType>) {
    const auto* x = static_cast<const core::HostElement<kType>*>(job.x.data);
    const auto pool_share = [&](core::Range sequences, int /*worker*/) {
      for (std::int64_t sequence = sequences.begin; sequence < sequences.end; ++sequence) {
        auto* out = static_cast<float*>(job.out.at(sequence, 0));
        for (std::int64_t column = 0; column < job.out.columns; ++column) {
          out[column] = job.of(sequence, [&](std::int64_t row) {
            return core::widen(x[row * job.x.pitch + column]);
          });
        }
      }
    };
    cpu::run_shares({operation, "pool", "scalar"},
                    cpu_workers(job.out.rows, each, core::cpu_threads()), {job.out.rows, each},
                    pool_share);
  });
}

void pool(const ConstTensorView& x, const ConstTensorView& starts, const TensorView& out,
          Pooling pooling, StreamView stream) {
  constexpr std::string_view kPool = "pool";
  check_operands(kPool, {{"x", x}}, {});
  check_is_matrix(kPool, {"x", x.shape});
  check_indices(kPool, {"starts", starts}, {"x", x});
  if (starts.shape.rank() != 1 || starts.shape[0] < 1) {
    core::fail(kPool, "starts has shape {}, but must be [sequences + 1]", to_string(starts.shape));
  }
  core::check_same_device(kPool, "out", out, "x", x.device);
  core::check_view(kPool, "out", out);
  core::check_dtype(kPool, "out", out, DType::float32);
  core::check_shape(kPool, "out", out, {starts.shape[0] - 1, x.shape[1]});
  check_writable(kPool, {"out", out});
  core::check_disjoint(kPool, "out", out, "x", x);
  core::check_disjoint(kPool, "out", out, "starts", starts);
  if (pooling > Pooling::weighted_mean) {
    core::fail(kPool, "pooling is {}, which names none", static_cast<int>(pooling));
  }
  if (out.numel() == 0) return;

  const StagedInput rows(kPool, x, x.dtype, stream);
  const StagedOutput result(kPool, out, stream);
  run_job(kPool, x.device,
          reductions::Pool{pooling, rows.matrix(), IntegerColumn::of(starts), result.matrix()},
          stream);
  result.deliver();
  check_result(kPool, {"out", out}, stream);
}

}  // namespace griffin::nn
