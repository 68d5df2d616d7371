/// Whether a call's time depends on its scalars.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

namespace griffin::test {

inline constexpr double kThreshold = 4.5;  // Chance exceeds it once in 100,000 times.

inline constexpr int kTimedCalls = 1000;
inline constexpr int kTimedBatches = 16;  // Even ones are fixed.

/// Welch's t for the times of one fixed scalar against random ones, in random order, as in dudect
/// (Reparaz, Balasch and Verbauwhede, 2017).
inline double fixed_against_random(std::string_view name,
                                   const std::function<double(unsigned)>& time_batch) {
  std::mt19937 random(4);
  std::vector<std::pair<double, unsigned>> times;
  for (int i = 0; i < kTimedCalls; ++i) {
    const unsigned which = random() % kTimedBatches;
    times.emplace_back(time_batch(which), which % 2);
  }

  // The slowest are interruptions, whose variance would hide a leak.
  std::ranges::sort(times);
  times.resize(kTimedCalls * 9 / 10);
  std::array<double, 2> count{};
  std::array<double, 2> mean{};
  std::array<double, 2> squares{};
  for (const auto& [seconds, kind] : times) {
    const double step = seconds - mean[kind];
    mean[kind] += step / ++count[kind];
    squares[kind] += step * (seconds - mean[kind]);
  }
  const auto variance_of_mean = [&](int i) { return squares[i] / (count[i] - 1) / count[i]; };
  const double t = (mean[0] - mean[1]) / std::sqrt(variance_of_mean(0) + variance_of_mean(1));
  fmt::print("{}: fixed {:.3f} us, random {:.3f} us, t = {:.1f}\n", name, 1e6 * mean[0],
             1e6 * mean[1], t);
  return std::abs(t);
}

}  // namespace griffin::test
