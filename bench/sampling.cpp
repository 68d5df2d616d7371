#include "bench/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace griffin::bench {

Times summarize(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  const int runs = static_cast<int>(seconds.size());
  const double mean = std::accumulate(seconds.begin(), seconds.end(), 0.0) / runs;
  double squares = 0;
  for (const double run : seconds) squares += (run - mean) * (run - mean);
  return {.median = (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2,
          .mean = mean,
          .deviation = std::sqrt(squares / std::max(runs - 1, 1)),
          .runs = runs};
}

std::vector<Times> sample_in_turns(const std::vector<Timer>& timers, int runs) {
  std::vector<std::vector<double>> seconds(timers.size());
  for (int run = 0; run < runs; ++run) {
    for (std::size_t turn = 0; turn < timers.size(); ++turn) {
      const std::size_t i = run % 2 == 0 ? turn : timers.size() - 1 - turn;
      seconds[i].push_back(timers[i]());
    }
  }
  std::vector<Times> times(timers.size());
  std::transform(seconds.begin(), seconds.end(), times.begin(), summarize);
  return times;
}

std::vector<Times> sample_until_steady(const std::vector<Timer>& timers, int runs) {
  runs = std::max(runs, kFewestRuns);
  std::vector<Times> steadiest = sample_in_turns(timers, runs);
  int attempts = 1;
  for (; attempts < kMostAttempts && steadiest.front().noisy(); ++attempts) {
    std::vector<Times> next = sample_in_turns(timers, runs);
    if (next.front().variation() < steadiest.front().variation()) steadiest = std::move(next);
  }
  for (Times& times : steadiest) times.attempts = attempts;
  return steadiest;
}

}  // namespace griffin::bench
