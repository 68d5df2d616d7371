/// The search, on made-up times.
#include "tune/search.h"

#include <gtest/gtest.h>

#include <random>

#include "griffin/error.h"

namespace griffin::tune {
namespace {

constexpr tuning::Knob kStages{"stages", 2, 4};
constexpr tuning::Knob kCluster{"cluster", 1, 2};

Axis axis_of(const tuning::Knob& knob, const std::vector<int>& settings) {
  return [&knob, settings](Values best, const Values& /*in_use*/) {
    std::vector<Values> candidates;
    for (const int setting : settings) {
      best.set(knob, setting);
      candidates.push_back(best);
    }
    return candidates;
  };
}

Timer timer_of(const std::function<double(const Values&)>& seconds_of) {
  return [=](const std::vector<Values>& all, int /*rounds*/) {
    std::vector<double> seconds;
    for (const Values& values : all) seconds.push_back(seconds_of(values));
    return seconds;
  };
}

/// By default there are 4 stages and a cluster of 2.
Trial trial_of(const std::function<double(const Values&)>& seconds_of) {
  return {.axes = {axis_of(kStages, {2, 3, 4}), axis_of(kCluster, {1, 2})},
          .in_use =
              [](const Values& values) {
                return Values{{kCluster, values.value_or(kCluster, 2)},
                              {kStages, values.value_or(kStages, 4)}};
              },
          .verify = [](const Values& /*values*/) {},
          .time = timer_of(seconds_of)};
}

double two_gains(const Values& values) {
  return (values[kStages] == 3 ? 0.8 : 1) * (values[kCluster] == 1 ? 0.5 : 1);
}

bool always() { return true; }

TEST(TuningSearch, CombinesTheGainsOfEachAxis) {
  const Finding finding = search(trial_of(two_gains), always);
  EXPECT_EQ(describe(finding.values), "cluster 1, stages 3");
  EXPECT_DOUBLE_EQ(finding.speedup, 2.5);
  EXPECT_EQ(finding.candidates, 3) << "the same plan was tried twice";
}

TEST(TuningSearch, StopsWhenTimeIsUp) {
  const Finding finding = search(trial_of(two_gains), [] { return false; });
  EXPECT_EQ(describe(finding.values), "stages 3");
  EXPECT_TRUE(finding.cut_short);
}

TEST(TuningSearch, NeverKeepsAWrongCandidate) {
  Trial trial = trial_of(two_gains);
  trial.verify = [](const Values& values) {
    if (values[kStages] == 3) throw Error("row 7 differs");
  };
  const Finding finding = search(trial, always);
  EXPECT_EQ(describe(finding.values), "cluster 1");
  EXPECT_EQ(finding.failures, std::vector<std::string>{"stages 3: row 7 differs"});

  trial.verify = [](const Values& /*values*/) { throw Error("even the defaults"); };
  EXPECT_THROW(search(trial, always), Error);
}

TEST(TuningSearch, TellsGainsFromNoiseAndDrift) {
  std::mt19937 random(1);
  double drift = 1;
  const auto kept_of_200 = [&](double gain, double noise) {
    const Trial trial = trial_of([&](const Values& values) {
      drift *= 0.998;
      const double error = noise * (static_cast<double>(random() % 2001) / 1000 - 1);
      return drift * (values[kStages] == 3 ? 1 - gain : 1) * (1 + error);
    });
    int kept = 0;
    for (int run = 0; run < 200; ++run) kept += search(trial, always).values.empty() ? 0 : 1;
    return kept;
  };
  EXPECT_LE(kept_of_200(0, 0.1), 2);
  EXPECT_EQ(kept_of_200(0.007, 0), 0);
  EXPECT_EQ(kept_of_200(0.1, 0.02), 200);
}

TEST(TuningSearch, DropsAGainThatDoesNotLast) {
  Trial trial = trial_of(two_gains);
  trial.time_sustained = timer_of([](const Values& values) { return values.empty() ? 1 : 1.1; });
  EXPECT_TRUE(search(trial, always).values.empty());
  trial.time_sustained = timer_of([](const Values& /*values*/) { return 1; });
  EXPECT_FALSE(search(trial, always).values.empty());
}

}  // namespace
}  // namespace griffin::tune
