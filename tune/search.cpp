#include "tune/search.h"

#include <fmt/core.h>

#include <algorithm>

#include "griffin/error.h"

namespace griffin::tune {
namespace {

constexpr int kScreeningRounds = 3;
constexpr int kPairs = 10;
constexpr int kSustainedPairs = 2;

/// However steady the timings, a smaller gain would not outlast a change of temperature.
constexpr double kLeastGain = 0.01;

/// The defaults' time over that of `values` in each of several pairs, from the lowest up.
std::vector<double> paired_speedups(const Timer& time, const Values& values, int pairs) {
  // They take turns at going first, too.
  const auto place_of_values = [](int pair) { return 2 * pair + pair % 2; };
  std::vector<Values> order(std::size_t{2} * pairs);
  for (int pair = 0; pair < pairs; ++pair) order[place_of_values(pair)] = values;
  const std::vector<double> seconds = time(order, 1);
  std::vector<double> speedups(pairs);
  for (int pair = 0; pair < pairs; ++pair) {
    speedups[pair] = seconds[place_of_values(pair) ^ 1] / seconds[place_of_values(pair)];
  }
  std::ranges::sort(speedups);
  return speedups;
}

double median_of(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

/// Equals win nine pairs of ten once in a hundred times. The noise is the middle half's spread.
bool is_clear_gain(const std::vector<double>& sorted) {
  const double noise = sorted[kPairs - 1 - kPairs / 4] - sorted[kPairs / 4];
  return sorted[1] > 1 && median_of(sorted) - 1 > std::max(kLeastGain, noise);
}

class Descent {
 public:
  explicit Descent(const Trial& trial) : trial_(trial), seen_{trial.in_use({})} {}

  void follow(const Axis& axis, Finding& finding) {
    std::vector<Values> contenders{best_};
    for (const Values& candidate : axis(best_, trial_.in_use(best_))) {
      if (is_new(candidate) && is_right(candidate, finding)) contenders.push_back(candidate);
    }
    if (contenders.size() == 1) return;
    std::vector<double> seconds = trial_.time(contenders, kScreeningRounds);
    seconds.front() *= 1 - kLeastGain / 2;  // Or idle knobs would wander with the noise.
    best_ = contenders[std::ranges::min_element(seconds) - seconds.begin()];
  }

  [[nodiscard]] const Values& best() const { return best_; }

 private:
  /// Many values come to the same plan.
  bool is_new(const Values& candidate) {
    const Values plan = trial_.in_use(candidate);
    if (std::ranges::count(seen_, plan) > 0) return false;
    seen_.push_back(plan);
    return true;
  }

  bool is_right(const Values& candidate, Finding& finding) const {
    ++finding.candidates;
    try {
      trial_.verify(candidate);
      return true;
    } catch (const Error& error) {
      finding.failures.push_back(fmt::format("{}: {}", describe(candidate), error.what()));
      return false;
    }
  }

  const Trial& trial_;
  std::vector<Values> seen_;
  Values best_;
};

}  // namespace

Finding search(const Trial& trial, const std::function<bool()>& has_time) {
  trial.verify({});
  Finding finding;
  Descent descent(trial);
  for (const Axis& axis : trial.axes) {
    finding.cut_short = &axis != &trial.axes.front() && !has_time();
    if (finding.cut_short) break;
    descent.follow(axis, finding);
  }
  const Values& best = descent.best();
  if (best.empty()) return finding;

  // The fastest of many timings is partly luck, so only new ones count.
  const std::vector<double> speedups = paired_speedups(trial.time, best, kPairs);
  if (!is_clear_gain(speedups)) return finding;
  if (trial.time_sustained &&
      median_of(paired_speedups(trial.time_sustained, best, kSustainedPairs)) <
          trial.least_sustained_speedup) {
    return finding;
  }
  finding.values = best;
  finding.speedup = median_of(speedups);
  return finding;
}

}  // namespace griffin::tune
