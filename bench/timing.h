#pragma once

#include <functional>
#include <vector>

#include "griffin/device.h"
#include "griffin/stream.h"

namespace griffin::bench {

using Work = std::function<void(StreamView)>;

enum class Clock {
  host,    ///< Wall time, until the call has returned and its stream is idle.
  events,  ///< GPU time between two events around the calls.
  graph,   ///< GPU time of replaying the calls from a CUDA graph, so without launch gaps.
};

struct Timing {
  Clock clock = Clock::host;  ///< The CPU is always timed by the host's clock.
  int rounds = 5;
  int calls_per_round = 1;
};

/// The median seconds a call of each contender, after one call to warm up. They take turns in each
/// round, so that a drifting clock rate or a busy neighbour affects them alike.
std::vector<double> time_in_turns(Device device, const std::vector<Work>& contenders,
                                  const Timing& timing);

inline double time_alone(Device device, const Work& work, const Timing& timing) {
  return time_in_turns(device, {work}, timing).front();
}

}  // namespace griffin::bench
