#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "griffin/nn/reductions.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/common/staging.h"
#include "nn/reductions/jobs.h"
#include "nn/reductions/plan.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kVariance = "variance";

void check_arguments(const ConstTensorView& x, const ConstTensorView& out,
                     const VarianceOptions& options, const Workspace& workspace) {
  check_operands(kVariance, {{"x", x}}, workspace);
  core::check_same_device(kVariance, "out", out, "x", x.device);
  if (out.dtype != x.dtype && out.dtype != DType::float32) {
    core::fail(kVariance, "out is {}, but must be float32 or x's {}", to_string(out.dtype),
               to_string(x.dtype));
  }
  check_operands(kVariance, {{"out", out}}, workspace);
  if (out.numel() != 1) {
    core::fail(kVariance, "out has shape {}, but must have one element", to_string(out.shape));
  }
  core::check_disjoint(kVariance, "out", out, "x", x);
  if (options.ddof < 0) core::fail(kVariance, "ddof is {}, but must not be negative", options.ddof);
}

int block_count(std::int64_t count, DType dtype, Device device) {
  if (device.is_cpu()) return 0;
  return reductions::variance_blocks(count, dtype, core::require_gpu(kVariance, device).processors);
}

std::int64_t partials_size(int blocks) {
  return blocks > 1 ? blocks * std::int64_t{sizeof(reductions::Moments)} : 0;
}

}  // namespace

void variance(const ConstTensorView& x, const TensorView& out, const VarianceOptions& options,
              const Workspace& workspace, StreamView stream) {
  check_arguments(x, out, options, workspace);
  const std::int64_t count = x.numel();
  const int blocks = block_count(count, x.dtype, x.device);
  const core::Scratch partials(kVariance, partials_size(blocks), x.device, workspace, stream);

  // The kernels read one row, so that every view of the same values gives the same bits.
  const bool is_one_row = x.is_contiguous() && matrix_pitch({x.data, x.dtype, {count}, x.device});
  const core::Scratch dense(kVariance, is_one_row ? 0 : core::size_in_bytes(x), x.device, {},
                            stream);
  if (!is_one_row) copy_strided(kVariance, x, {dense.data(), x.dtype, x.shape, x.device}, stream);

  run_job(kVariance, x.device,
          reductions::Variance{.x = {is_one_row ? x.data : dense.data(), x.dtype, 1, count},
                               .ddof = options.ddof,
                               .out = out.data,
                               .out_dtype = out.dtype,
                               .blocks = blocks,
                               .partials = reinterpret_cast<reductions::Moments*>(partials.data())},
          stream);
  check_result(kVariance, {"out", {out.data, out.dtype, {1}, out.device}}, stream);
}

std::int64_t variance_workspace_size(std::int64_t count, DType dtype, Device device) {
  if (count < 0) core::fail(kVariance, "count is {}, but must not be negative", count);
  check_floating_point(kVariance, "dtype", dtype);
  return partials_size(block_count(count, dtype, device));
}

}  // namespace griffin::nn
