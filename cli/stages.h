#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "griffin/ec.h"

namespace griffin::cli {

/// Adds the seconds of its life to a total.
class Stopwatch {
 public:
  explicit Stopwatch(double& total) : total_(total) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  double& total_;
  Clock::time_point start_ = Clock::now();
};

template <class Work>
decltype(auto) timed(double& total, const Work& work) {
  const Stopwatch stopwatch(total);
  return work();
}

/// Where a run's time went, in seconds.
struct Stages {
  double start_up = 0;  ///< Of CUDA.
  double read = 0;
  double parse = 0;
  ec::Stats library;
  double format = 0;
  double write = 0;
  double total = 0;
};

/// A table of the stages that ran, which ends by naming the bottleneck.
std::string describe(const Stages& stages, std::int64_t rows);

}  // namespace griffin::cli
