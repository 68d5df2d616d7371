/// Putting a case on the test bench.
#pragma once

#include <vector>

#include "tune/family.h"

namespace griffin::tune {

/// The best so far with one knob set to each of `settings` that it allows.
std::vector<Values> vary(const Values& best, const tuning::Knob& knob,
                         const std::vector<int>& settings);

Axis fixed_axis(const tuning::Knob& knob, const std::vector<int>& settings);

/// Empty on a busy CPU, where fewer threads win only for as long as the other programs run.
Axis threads_axis(const tuning::Knob& knob);

/// Whether this thread has had to wait for a core for much of its life.
bool is_cpu_busy();

/// Its calls use the values that they are given, and nothing from the tuning file.
Trial make_trial(const Subject& subject);

}  // namespace griffin::tune
