#pragma once

#include <functional>

#include "bench/timing.h"

namespace griffin::bench {

/// Runs a round and returns its seconds.
using Timer = std::function<double()>;

/// `stream` must outlive the timer.
Timer make_gpu_timer(const Stream& stream, const Work& round, Clock clock);

}  // namespace griffin::bench
