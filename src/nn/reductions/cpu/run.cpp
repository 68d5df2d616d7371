// A thread takes a contiguous range of whole rows, and makes two or three passes over each while it
// is in the cache. For `variance` it takes a range of elements, and the caller adds up the moments.
#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "nn/common/cpu/float_window.h"
#include "nn/common/cpu/shares.h"
#include "nn/reductions/cpu/kernels.h"
#include "nn/reductions/jobs.h"
#include "nn/reductions/plan.h"

namespace griffin::nn::reductions {
namespace {

/// Elements that are widened and summed while they are in L1.
constexpr std::int64_t kTile = 2048;

template <class Element>
Normalisation measure(const SpanKernels<Element>& kernels, const Rows& job, const Element* x) {
  const std::int64_t columns = job.x.columns;
  const auto scale_for = [&](double variance) { return 1 / std::sqrt(variance + job.eps); };
  if (job.function == RowFunction::rms_norm) {
    double squares = 0;
    for (const core::Range slice : cpu::Slices({0, columns})) {
      squares += kernels.sum_of_squares(x + slice.begin, slice.size());
    }
    return {.scale = static_cast<float>(scale_for(squares / static_cast<double>(columns)))};
  }
  const double origin = core::widen(x[0]);
  Moments moments{};
  for (const core::Range slice : cpu::Slices({0, columns})) {
    moments = moments + kernels.moments(x + slice.begin, slice.size(), origin);
  }
  const double mean = origin + moments.sum / static_cast<double>(columns);
  const double scale = scale_for(moments.variance(columns, 0));
  // The shift gives back what rounding takes from the mean, which matters when it is large.
  const auto centre = static_cast<float>(mean);
  return {centre, static_cast<float>(scale), static_cast<float>((centre - mean) * scale)};
}

template <class Element>
void normalise_row(const SpanKernels<Element>& kernels, const Element* x, std::int64_t columns,
                   Normalisation how, Element* out) {
  for (const core::Range slice : cpu::Slices({0, columns})) {
    kernels.normalise(x + slice.begin, slice.size(), how, out + slice.begin);
    if (how.weight != nullptr) how.weight += slice.size();
    if (how.bias != nullptr) how.bias += slice.size();
  }
}

/// `powers` is scratch for the row, and may be `out`.
template <class Element>
void softmax_row(const SpanKernels<Element>& kernels, const Element* x, std::int64_t columns,
                 float* powers, Element* out) {
  const cpu::Slices slices({0, columns});
  float peak = std::numeric_limits<float>::lowest();
  for (const core::Range slice : slices) {
    peak = std::max(peak, kernels.maximum(x + slice.begin, slice.size()));
  }
  double sum = 0;
  for (const core::Range slice : slices) {
    sum += kernels.exponentiate(x + slice.begin, slice.size(), peak, powers + slice.begin);
  }
  const float factor = sum == 0 ? 0 : static_cast<float>(1 / sum);
  for (const core::Range slice : slices) {
    kernels.scale(powers + slice.begin, slice.size(), factor, out + slice.begin);
  }
}

/// Returns where it put the row's sum: in `residual_out`, or else in `spare`.
const void* add_residual(const CpuKernels& kernels, const Rows& job, std::int64_t row,
                         std::byte* spare) {
  const DType dtype = job.x.dtype;
  auto* sum = job.residual_out.data != nullptr
                  ? static_cast<std::byte*>(job.residual_out.at(row, 0))
                  : spare;
  for (const core::Range slice : cpu::Slices({0, job.x.columns})) {
    kernels.add(dtype, job.x.at(row, slice.begin), job.residual.at(row, slice.begin), slice.size(),
                sum + slice.begin * element_size(dtype));
  }
  return sum;
}

void rows_share(const CpuKernels& kernels, const Rows& job, const float* weight, const float* bias,
                core::Range rows) {
  const std::int64_t columns = job.x.columns;
  const bool past_caches = writes_past_caches(job);
  const auto compute = [&](const auto& typed, const auto* x, float* powers, auto* out) {
    if (job.function == RowFunction::softmax) return softmax_row(typed, x, columns, powers, out);
    Normalisation how = measure(typed, job, x);
    how.weight = weight;
    how.bias = bias;
    how.past_caches = past_caches;
    normalise_row(typed, x, columns, how, out);
  };

  const bool is_bfloat16 = job.x.dtype == DType::bfloat16;
  cpu::FloatWindow window(job.x.dtype, is_bfloat16 ? 0 : columns);
  const auto powers = cpu::make_row_buffer<float>(
      is_bfloat16 && job.function == RowFunction::softmax ? columns : 0);
  const bool needs_spare = job.residual.data != nullptr && job.residual_out.data == nullptr;
  const auto spare =
      cpu::make_row_buffer<std::byte>(needs_spare ? columns * element_size(job.x.dtype) : 0);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const void* x = job.residual.data != nullptr ? add_residual(kernels, job, row, spare.get())
                                                 : job.x.at(row, 0);
    if (is_bfloat16) {
      compute(kernels.bfloat16, static_cast<const core::BFloat16*>(x), powers.get(),
              static_cast<core::BFloat16*>(job.out.at(row, 0)));
    } else {
      const float* floats = window.read(x, columns);
      window.write(job.out.at(row, 0), columns,
                   [&](float* out) { compute(kernels.float32, floats, out, out); });
    }
  }
  if (past_caches) hwy::FlushStream();
}

Moments moments_share(const CpuKernels& kernels, const ConstMatrix& x, core::Range elements) {
  const bool is_bfloat16 = x.dtype == DType::bfloat16;
  cpu::FloatWindow window(x.dtype, is_bfloat16 ? 1 : std::min(kTile, x.columns));
  const double origin = x.columns > 0 ? *window.read(x.data, 1) : 0;
  const auto moments_of = [&](const void* tile, std::int64_t count) {
    return is_bfloat16
               ? kernels.bfloat16.moments(static_cast<const core::BFloat16*>(tile), count, origin)
               : kernels.float32.moments(window.read(tile, count), count, origin);
  };
  Moments moments{};
  for (std::int64_t at = elements.begin; at < elements.end; at += kTile) {
    moments = moments + moments_of(x.at(0, at), std::min(kTile, elements.end - at));
  }
  return moments;
}

}  // namespace

void run_on_cpu(std::string_view operation, const Rows& job) {
  const CpuKernels& kernels = cpu_kernels();
  const std::int64_t columns = job.x.columns;
  cpu::FloatWindow weight_window(job.x.dtype, job.weight != nullptr ? columns : 0);
  cpu::FloatWindow bias_window(job.x.dtype, job.bias != nullptr ? columns : 0);
  const float* weight = weight_window.read(job.weight, columns);
  const float* bias = bias_window.read(job.bias, columns);
  cpu::run_shares(
      {operation, "rows", kernels.target}, cpu_workers(job.x.rows, columns, core::cpu_threads()),
      {job.x.rows, columns},
      [&](core::Range share, int /*worker*/) { rows_share(kernels, job, weight, bias, share); });
}

void run_on_cpu(std::string_view operation, const Variance& job) {
  const CpuKernels& kernels = cpu_kernels();
  const std::int64_t count = job.x.columns;
  const int workers = cpu_workers(core::ceil_div(count, kTile), kTile, core::cpu_threads());
  std::vector<Moments> partials(workers);
  cpu::run_shares({operation, "moments", kernels.target}, workers,
                  {.count = count, .granule = kTile}, [&](core::Range share, int worker) {
                    partials[worker] = partials[worker] + moments_share(kernels, job.x, share);
                  });
  const Moments all = std::accumulate(partials.begin(), partials.end(), Moments{});
  cpu::FloatWindow(job.out_dtype, 1).write(job.out, 1, [&](float* out) {
    *out = all.variance(count, job.ddof);
  });
}

}  // namespace griffin::nn::reductions
