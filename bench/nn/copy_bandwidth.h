/// The ceiling of every operator that memory limits.
#pragma once

#include "bench/benchmark.h"
#include "bench/timing.h"

namespace griffin::bench {

/// Bytes read plus bytes written a second, by the fastest of a few large copy kernels. A GPU's
/// memcpy is slower, and would flatter every result. It is measured once a process and device.
double copy_bandwidth(Device device);

struct BesideCopy {
  Measurement ours;
  Figure ceiling;  ///< In GB/s.
};

/// On a CPU, whose speed drifts, the copies take turns with the work.
BesideCopy measure_beside_copy(Device device, const Work& work, const Timing& timing);

}  // namespace griffin::bench
