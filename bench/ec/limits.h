/// The rate at which an operation would run if only its multiplications, or its copies, took time.
#pragma once

#include "bench/benchmark.h"
#include "bench/ec/workload.h"

namespace griffin::bench {

/// Measures field multiplications on the threads in use. multiply does not read `window`.
Figure cpu_ceiling(const Shape& shape, int window);

/// Measures a GPU once, for its ceilings.
class GpuLimits {
 public:
  explicit GpuLimits(Device device);

  [[nodiscard]] Figure ceiling(const Shape& shape, int window) const;

 private:
  double multiply_adds_ = 0;
};

/// Measures the link to a GPU, in keys from host memory to host memory.
Figure link_ceiling(Device device);

}  // namespace griffin::bench
