#include "tune/trial.h"

#include <algorithm>
#include <deque>
#include <fstream>

#include "core/cpu.h"
#include "core/tuning/store.h"

namespace griffin::tune {
namespace {

/// Short calls are repeated for about this long, so that the clock's own cost does not count.
constexpr double kRoundSeconds = 5e-3;
constexpr int kMostCallsPerRound = 200;

/// Calls shorter than this wait for the host, so there the most that a winner can do is to draw.
constexpr double kHostBoundSeconds = 30e-6;
constexpr double kDraw = 0.97;

/// A store of one entry. A planner may pass over its values, which here is no cause for a warning.
struct Candidate {
  Candidate(const Subject& subject, const Values& values)
      : store({to_record(make_entry(subject.device, subject.part, values))}) {
    store.warned = true;
  }

  template <class Function>
  auto with(const Function& function) const {
    const tuning::StoreScope scope(store);
    return function();
  }

  tuning::Store store;
};

Timer make_timer(const Subject& subject, const bench::Work& run, const bench::Timing& timing) {
  return [=](const std::vector<Values>& all, int rounds) {
    std::deque<Candidate> candidates;
    std::vector<bench::Work> contenders;
    for (const Values& values : all) {
      const Candidate& candidate = candidates.emplace_back(subject, values);
      contenders.emplace_back([&](StreamView stream) { candidate.with([&] { run(stream); }); });
    }
    bench::Timing repeated = timing;
    repeated.rounds = rounds;
    return bench::time_in_turns(subject.device, contenders, repeated);
  };
}

}  // namespace

std::vector<Values> vary(const Values& best, const tuning::Knob& knob,
                         const std::vector<int>& settings) {
  std::vector<Values> candidates;
  for (const int setting : settings) {
    if (knob.allows(setting)) candidates.emplace_back(best).set(knob, setting);
  }
  return candidates;
}

Axis fixed_axis(const tuning::Knob& knob, const std::vector<int>& settings) {
  return [&knob, settings](const Values& best, const Values& /*in_use*/) {
    return vary(best, knob, settings);
  };
}

Axis threads_axis(const tuning::Knob& knob) {
  return [&knob](const Values& best, const Values& in_use) {
    if (is_cpu_busy()) return std::vector<Values>{};
    const int now = in_use[knob];
    const int all = core::cpu_threads();
    return vary(best, knob, {now / 2, now * 3 / 4, std::min(all, 2 * now), all});
  };
}

bool is_cpu_busy() {
  double running = 0;
  double waiting = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
  return waiting > running / 10;
}

Trial make_trial(const Subject& subject) {
  const Family family = family_of(subject);
  const Candidate defaults(subject, {});
  const Rig rig = defaults.with([&] { return family.rig(subject); });
  const double seconds = make_timer(subject, rig.run, {rig.clock})({Values{}}, 1).front();
  const auto calls =
      static_cast<int>(std::clamp<double>(kRoundSeconds / seconds, 1, kMostCallsPerRound));

  Trial trial;
  trial.axes = family.axes(subject);
  trial.in_use = [subject, family](const Values& values) {
    return Candidate(subject, values).with([&] { return family.choice(subject).values; });
  };
  trial.verify = [subject, rig](const Values& values) {
    Candidate(subject, values).with(rig.verify);
  };
  trial.time = make_timer(subject, rig.run, {.clock = rig.clock, .calls_per_round = calls});
  if (rig.clock == bench::Clock::graph) {
    bench::Timing sustained = bench::power_bound(calls);
    sustained.clock = bench::Clock::host;
    trial.time_sustained = make_timer(subject, rig.run, sustained);
    trial.least_sustained_speedup = seconds < kHostBoundSeconds ? kDraw : 1;
  }
  return trial;
}

}  // namespace griffin::tune
