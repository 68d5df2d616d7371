#include "griffin/nn/reductions.h"

#include "bench/nn/row_case.h"
#include "core/dtype.h"

namespace griffin::bench {
namespace {

namespace exact = reference::row;

/// The widths of GPT-2 and Llama-3-8B.
constexpr std::int64_t kNarrow = 768;
constexpr std::int64_t kWide = 4096;

struct RowOperands {
  DType dtype;
  Device device;
  std::int64_t columns;
  std::int64_t rows = element_count(device, 27) / columns;
  LargeMatrix x = LargeMatrix::random(dtype, rows, columns, device, 1);
  LargeMatrix weight = LargeMatrix::random(dtype, 1, columns, device, 2);
  LargeMatrix bias = LargeMatrix::random(dtype, 1, columns, device, 3);
  LargeMatrix out{dtype, rows, columns, device};
};

void run_variance(DType dtype, Device device, const Report& report) {
  const std::int64_t count = element_count(device, 28);
  const auto x = LargeMatrix::random(dtype, count / kWide, kWide, device, 1);
  const LargeMatrix out(DType::float32, 1, 1, device);
  Buffer workspace(nn::variance_workspace_size(count, dtype, device), device);
  exact::Values pattern;
  for (std::int64_t row = 0; row < x.pattern().rows; ++row) {
    for (const double value : x.row(row)) pattern.push_back(value);
  }
  report(measure_rows(
      {"variance", describe(x), count, dtype,
       [&](StreamView stream) { nn::variance(x.view(), out.view(), {}, workspace, stream); }, out,
       [&](std::int64_t /*row*/) {
         return reference::Row{exact::variance(pattern, count, 1, DType::float32)};
       }}));
}

exact::Values rounded_sum(exact::Values x, const exact::Values& y, DType dtype) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto sum = static_cast<float>(x[i] + y[i]);
    x[i] = core::dispatch("bench", core::kFloatTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
      return core::widen(core::narrow<core::HostElement<kType>>(sum));
    });
  }
  return x;
}

Record measure_norm(bool centred, const RowOperands& the, bool with_residual) {
  const std::int64_t extra_rows = with_residual ? the.rows : 0;
  const auto residual = LargeMatrix::random(the.dtype, extra_rows, the.columns, the.device, 4);
  const LargeMatrix sum(the.dtype, extra_rows, the.columns, the.device);
  nn::NormOptions options;
  if (with_residual) options = {.residual = residual.view(), .residual_out = sum.view()};
  const TensorView weight = the.weight.view({the.columns});
  const auto work = [&](StreamView stream) {
    if (!centred) return nn::rms_norm(the.x.view(), weight, the.out.view(), options, stream);
    nn::layer_norm(the.x.view(), weight, the.bias.view({the.columns}), the.out.view(), options,
                   stream);
  };
  const auto expected = [&](std::int64_t row) {
    exact::Values x = the.x.row(row);
    if (with_residual) x = rounded_sum(x, residual.row(row), the.dtype);
    if (!centred) return exact::rms_norm(x, the.weight.row(0), options.eps, the.dtype);
    return exact::layer_norm(x, the.weight.row(0), the.bias.row(0), options.eps, the.dtype);
  };
  return measure_rows(
      {centred ? "layer_norm" : "rms_norm", describe(the.x, with_residual ? "residual" : ""),
       2 * (the.rows + extra_rows) * the.columns, the.dtype, work, the.out, expected});
}

template <bool kCentred>
void run_norm(DType dtype, Device device, const Report& report) {
  for (const std::int64_t columns : {kNarrow, kWide}) {
    const RowOperands the{dtype, device, columns};
    report(measure_norm(kCentred, the, false));
    if (columns == kWide) report(measure_norm(kCentred, the, true));
  }
}

void run_softmax(DType dtype, Device device, const Report& report) {
  for (const std::int64_t columns : {kNarrow, kWide}) {
    const RowOperands the{dtype, device, columns};
    report(measure_rows(
        {"softmax", describe(the.x), 2 * the.rows * columns, dtype,
         [&](StreamView stream) { nn::softmax(the.x.view(), the.out.view(), stream); }, the.out,
         [&](std::int64_t row) { return exact::softmax(the.x.row(row), dtype); }}));
  }
}

}  // namespace

std::vector<Benchmark> reduction_benchmarks() {
  return {
      in_each_type("variance", "The variance of a whole tensor", run_variance),
      in_each_type("layer_norm", "LayerNorm, with a fused residual and without", run_norm<true>),
      in_each_type("rms_norm", "RMSNorm, with a fused residual and without", run_norm<false>),
      in_each_type("softmax", "Softmax over rows", run_softmax)};
}

}  // namespace griffin::bench
