/// Repeats a timing until it is steady.
#pragma once

#include <functional>
#include <vector>

namespace griffin::bench {

inline constexpr int kFewestRuns = 3;
inline constexpr int kMostAttempts = 3;

/// The coefficient of variation above which runs are noisy.
inline constexpr double kSteadyVariation = 0.05;

/// The seconds of one call, over some runs.
struct Times {
  double median = 0;
  double mean = 0;
  double deviation = 0;  ///< Of the sample, so with Bessel's correction.
  int runs = 0;
  int attempts = 1;  ///< How many series of `runs` were made, of which this is the steadiest.

  [[nodiscard]] double variation() const { return deviation / mean; }
  [[nodiscard]] bool noisy() const { return variation() > kSteadyVariation; }
};

/// `seconds` is not empty.
Times summarize(std::vector<double> seconds);

/// Makes one run, and returns the seconds that a call took in it.
using Timer = std::function<double()>;

/// One series. The timers take turns, forwards and then backwards, so that a drifting clock rate or
/// a busy neighbour affects them alike.
std::vector<Times> sample_in_turns(const std::vector<Timer>& timers, int runs);

/// Makes series of at least kFewestRuns until the first timer's is steady, or kMostAttempts are
/// spent.
std::vector<Times> sample_until_steady(const std::vector<Timer>& timers, int runs);

}  // namespace griffin::bench
