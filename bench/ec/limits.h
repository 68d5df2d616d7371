/// The rate at which an operation would run if only its multiplications, or its copies, took time.
#pragma once

#include "bench/benchmark.h"
#include "bench/ec/workload.h"

namespace griffin::bench {

/// Measures a GPU once. A CPU is measured for each case, on the threads in use, as its speed
/// drifts.
class Limits {
 public:
  explicit Limits(Device device);

  /// Gives the record its ceiling at its window, and on a GPU its operations and bytes.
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
