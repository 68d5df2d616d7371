#include "bench/nn/row_case.h"

#include <algorithm>

#include "bench/nn/copy_bandwidth.h"
#include "core/fail.h"

namespace griffin::bench {
namespace {

using reference::HostMatrix;

/// Prime, so that no mistake about a block's place can land on an equal row.
constexpr std::int64_t kPatternRows = 61;
constexpr std::int64_t kCheckedRows = 16;

constexpr Timing kCpuRowTiming{.rounds = 9};
constexpr Timing kGpuTiming{Clock::graph, 7, 8};

/// Poisons the sampled rows, runs the work once more, and returns what it compared.
std::string verify(const RowCase& test) {
  const TensorView& out = test.out.view();
  const std::int64_t rows = out.shape[0];
  const std::int64_t samples = std::min(rows, kCheckedRows);
  const auto index = [&](std::int64_t i) {
    return i * (rows - 1) / std::max<std::int64_t>(samples - 1, 1);
  };
  HostMatrix row{out.dtype, 1, out.shape[1]};
  std::ranges::fill(row.bytes, std::byte{0xff});
  for (std::int64_t i = 0; i < samples; ++i) {
    copy(row.view(), test.out.view({1, row.columns}, index(i)));
  }
  test.work({});
  for (std::int64_t i = 0; i < samples; ++i) {
    copy(test.out.view({1, row.columns}, index(i)), row.view());
    synchronize(out.device);
    const std::string mismatches = reference::find_mismatches(row, {test.expected(index(i))});
    if (mismatches.empty()) continue;
    core::fail("bench", "{} of {}, row {}: {}", test.benchmark, test.detail, index(i), mismatches);
  }
  if (out.numel() == 1) return "against float64";
  return fmt::format("{} of {} rows against float64", samples, rows);
}

}  // namespace

Benchmark in_each_type(const std::string& name, const std::string& summary,
                       void (*run)(DType, Device, const Report&)) {
  return {name, summary + ", beside copy bandwidth", [run](Device device, const Report& report) {
            for (const DType dtype : {DType::bfloat16, DType::float32}) run(dtype, device, report);
          }};
}

LargeMatrix::LargeMatrix(DType dtype, std::int64_t rows, std::int64_t columns, Device device)
    : memory_(rows * columns * element_size(dtype), device),
      view_(memory_.view(dtype, {rows, columns})) {}

LargeMatrix LargeMatrix::random(DType dtype, std::int64_t rows, std::int64_t columns, Device device,
                                std::uint64_t seed) {
  LargeMatrix matrix(dtype, rows, columns, device);
  std::int64_t filled = std::min(rows, kPatternRows);
  matrix.pattern_ = reference::random_matrix(dtype, filled, columns, 1, seed);
  copy(matrix.pattern_.view(), matrix.view({filled, columns}));
  for (; filled < rows; filled *= 2) {
    const Dims shape{std::min(filled, rows - filled), columns};
    copy(matrix.view(shape), matrix.view(shape, filled));
  }
  synchronize(device);
  return matrix;
}

TensorView LargeMatrix::view(const Dims& shape, std::int64_t first) const {
  return {static_cast<std::byte*>(view_.data) + first * view_.shape[1] * element_size(view_.dtype),
          view_.dtype, shape, view_.device};
}

std::string describe(const LargeMatrix& x, std::string_view variant) {
  const TensorView& view = x.view();
  return fmt::format("{} x {}, {}{}{}", view.shape[0], view.shape[1], to_string(view.dtype),
                     variant.empty() ? "" : ", ", variant);
}

Record measure_rows(const RowCase& test) {
  constexpr double kGigabyte = 1e9;
  const Device device = test.out.view().device;
  const auto [measured, ceiling] =
      measure_beside_copy(device, test.work, device.is_cpu() ? kCpuRowTiming : kGpuTiming);
  const auto bytes = static_cast<double>(test.elements_moved * element_size(test.dtype));
  return {.benchmark = test.benchmark,
          .detail = test.detail,
          .size = test.elements_moved,
          .unit = "GB/s",
          .measured = measured,
          .rate = bytes / measured.seconds.median / kGigabyte,
          .ceilings = {ceiling},
          .bytes = bytes,
          .verified = verify(test)};
}

}  // namespace griffin::bench
