/// What the benchmarks of the operators that memory limits have in common.
#pragma once

#include <functional>
#include <string>

#include "bench/benchmark.h"
#include "bench/timing.h"
#include "griffin/buffer.h"
#include "testing/row.h"

namespace griffin::bench {

/// A benchmark that runs in bfloat16 and then in float32.
Benchmark in_each_type(const std::string& name, const std::string& summary,
                       void (*run)(DType, Device, const Report&));

/// A GPU gets 2^`gpu_power` elements. The CPU gets fewer, and still far more than its caches hold.
constexpr std::int64_t element_count(Device device, int gpu_power) {
  return std::int64_t{1} << (device.is_cpu() ? 25 : gpu_power);
}

/// A dense matrix on a device. An input repeats some random rows, so that it is quick to make.
class LargeMatrix {
 public:
  LargeMatrix(DType dtype, std::int64_t rows, std::int64_t columns, Device device);
  static LargeMatrix random(DType dtype, std::int64_t rows, std::int64_t columns, Device device,
                            std::uint64_t seed);

  [[nodiscard]] const TensorView& view() const { return view_; }

  /// The rows from `first` on, as a tensor of another shape.
  [[nodiscard]] TensorView view(const Dims& shape, std::int64_t first = 0) const;

  /// What an input repeats.
  [[nodiscard]] const reference::HostMatrix& pattern() const { return pattern_; }
  [[nodiscard]] reference::row::Values row(std::int64_t index) const {
    return pattern_.row(index % pattern_.rows);
  }

 private:
  Buffer memory_;
  TensorView view_;
  reference::HostMatrix pattern_;
};

struct RowCase {
  std::string benchmark;
  std::string detail;
  std::int64_t elements_moved;  ///< Read plus written, of `dtype`.
  DType dtype;
  Work work;
  const LargeMatrix& out;
  std::function<reference::Row(std::int64_t row)> expected;
};

/// As in "65536 x 4096, bfloat16, tanh".
std::string describe(const LargeMatrix& x, std::string_view variant = {});

/// Times the work beside copy bandwidth, and checks rows from the first to the last.
Record measure_rows(const RowCase& test);

}  // namespace griffin::bench
