#pragma once

#include <functional>
#include <vector>

#include "bench/measurement.h"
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
  double round_seconds = 0;  ///< A round repeats its calls until they have taken this long.
};

/// For work that holds a GPU at its power limit. The clock then swings by several percent, every
/// 0.1 to 0.3 s, so a shorter round would measure its place in that cycle.
constexpr Timing power_bound(int calls, int rounds = 4) {
  return {.clock = Clock::graph, .rounds = rounds, .calls_per_round = calls, .round_seconds = 0.3};
}

/// The median seconds a call of each contender, after one call to warm up. They take turns.
std::vector<double> time_in_turns(Device device, const std::vector<Work>& contenders,
                                  const Timing& timing);

inline double time_alone(Device device, const Work& work, const Timing& timing) {
  return time_in_turns(device, {work}, timing).front();
}

struct Race {
  Measurement ours;
  std::vector<double> seconds;  ///< The median of each contender.
};

/// The same for a case that is reported, with Griffin as the first contender. Noisy rounds are
/// repeated, and on a GPU further calls show Griffin's kernels and, if wanted, its power.
Race measure_in_turns(Device device, const std::vector<Work>& contenders, const Timing& timing);

inline Measurement measure_alone(Device device, const Work& work, const Timing& timing) {
  return measure_in_turns(device, {work}, timing).ours;
}

/// The same for a call that times itself, so as to leave some of its work out.
Measurement measure_self_timed(Device device, const Timer& call);

/// For the whole process. It is off at first, as it takes far longer than most timings.
void want_power(bool wanted);

}  // namespace griffin::bench
