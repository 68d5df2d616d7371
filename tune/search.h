/// Finding the values that beat a planner's own. It knows no kernel and reads no clock.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/tuning/values.h"

namespace griffin::tune {

using tuning::Values;

/// The candidates along one knob, given the best values so far and what the planner made of them.
using Axis = std::function<std::vector<Values>(const Values& best, const Values& in_use)>;

/// The seconds of a call with each of the values, which take turns for so many rounds.
using Timer = std::function<std::vector<double>(const std::vector<Values>&, int rounds)>;

/// One case on one device. Empty values stand for the defaults.
struct Trial {
  std::vector<Axis> axes;
  std::function<Values(const Values&)> in_use;
  /// Makes a call, and throws an Error if it fails or its result is wrong.
  std::function<void(const Values&)> verify;
  Timer time;
  /// Set if `time` is blind to the host's work and to a power limit. This one is far slower, and
  /// a winner must reach `least_sustained_speedup` by it.
  Timer time_sustained{};
  double least_sustained_speedup = 1;
};

struct Finding {
  Values values{};  ///< Empty if nothing beat the defaults.
  double speedup = 1;
  int candidates = 0;
  bool cut_short = false;
  std::vector<std::string> failures{};  ///< Of candidates, which were then left out.
};

/// Follows each axis in turn while `has_time()`, and then times the best afresh beside the
/// defaults. Throws if the defaults themselves fail.
Finding search(const Trial& trial, const std::function<bool()>& has_time);

}  // namespace griffin::tune
