#pragma once

#include "bench/timing.h"

namespace griffin::bench {

/// The timer gives the seconds of the whole round. `stream` must outlive it.
Timer make_gpu_timer(const Stream& stream, const Work& round, Clock clock);

}  // namespace griffin::bench
