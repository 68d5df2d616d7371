#pragma once

#include <cstdint>
#include <string>

#include "core/stopwatch.h"
#include "griffin/ec.h"

namespace griffin::cli {

using core::Stopwatch;

template <class Work>
decltype(auto) timed(double& total, const Work& work) {
  const Stopwatch stopwatch(total);
  return work();
}

/// Where a run's time went, in seconds. Each field has one thread that writes it.
struct Stages {
  double start_up = 0;  ///< Of CUDA and MPI.
  double read = 0;
  double parse = 0;
  ec::Stats library;
  double format = 0;
  double write = 0;
  double total = 0;
};

/// How a run ended, if not by an error.
struct Summary {
  std::string plan;  ///< The first line of --stats.
  std::int64_t rows = 0;
  int status = 0;
};

/// A table of the stages that ran, which ends by naming the bottleneck.
std::string describe(const Stages& stages, std::int64_t rows);

}  // namespace griffin::cli
