/// Putting a case on the test bench.
#pragma once

#include <functional>
#include <vector>

#include "bench/timing.h"
#include "tune/search.h"

namespace griffin::tune {

struct Subject {
  Device device;
  tuning::Case part;

  friend bool operator==(const Subject&, const Subject&) = default;
};

/// Random operands for a subject. Both functions run with whatever is tuned at the time.
struct Rig {
  bench::Work run;
  /// Runs once, and throws unless sampled results are libsecp256k1's, or near enough to float64's.
  std::function<void()> verify;
  bench::Clock clock;
};

Rig curve_rig(const Subject& subject);
Rig gemm_rig(const Subject& subject);

std::vector<Axis> curve_axes(const Subject& subject);
std::vector<Axis> gemm_axes(const Subject& subject);

/// What the subject's planner settles on. Its part may have fewer rows, where those are chunked.
tuning::Choice curve_choice(const Subject& subject);
tuning::Choice choice_for(const Subject& subject);

/// The best so far with one knob set to each of `settings` that it allows.
std::vector<Values> vary(const Values& best, tuning::Field knob, const std::vector<int>& settings);

Axis fixed_axis(tuning::Field knob, const std::vector<int>& settings);

/// Empty on a busy CPU, where fewer threads win only for as long as the other programs run.
Axis threads_axis();

/// Whether this thread has had to wait for a core for much of its life.
bool is_cpu_busy();

/// Its calls use the values that they are given, and nothing from the tuning file.
Trial make_trial(const Subject& subject);

}  // namespace griffin::tune
