#pragma once

#include <vector>

#include "bench/measurement.h"
#include "bench/timing.h"

namespace griffin::bench {

/// Calls `work` to see which kernels it launches. A second call turns a profiler on, if one is
/// attached, for the first launch of the longest kernel alone.
std::vector<Kernel> observe_kernels(const Stream& stream, const Work& work);

}  // namespace griffin::bench
