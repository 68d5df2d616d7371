/// The rate at which an operation would run if only its multiplications, or its copies, took time.
#pragma once

#include "bench/benchmark.h"
#include "bench/ec/workload.h"
#include "bench/timing.h"

namespace griffin::bench {

/// A CPU's ceiling, on the threads in use. It takes turns with Griffin, as a shared core's speed
/// can halve from one second to the next.
class FieldCeiling {
 public:
  FieldCeiling(const Shape& shape, int window);

  /// The field multiplications of some rows, and nothing else.
  [[nodiscard]] const Work& work() const { return work_; }

  [[nodiscard]] Figure figure(double seconds) const;

 private:
  Work work_;
  double rows_ = 0;
};

/// A GPU's ceiling, which is measured once.
class Limits {
 public:
  explicit Limits(Device device);

  /// Gives a GPU's record its ceiling at its window, its operations and its bytes.
  void apply(const Shape& shape, Record& record) const;

 private:
  Device device_;
  double multiply_adds_ = 0;  ///< A second.
};

/// Measures the link to a GPU, in keys from host memory to host memory.
Figure link_ceiling(Device device);

/// Measures the host's copies, in keys that pass from pageable memory through pinned and back.
Figure staging_ceiling();

}  // namespace griffin::bench
