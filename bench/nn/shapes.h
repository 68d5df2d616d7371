/// The benchmarks that draw new cases on every run.
#pragma once

#include <cstdint>
#include <random>

#include "bench/benchmark.h"

namespace griffin::bench {

struct Draw {
  std::uint32_t seed = std::random_device{}();
  int cases = 200;  ///< Of each operator.
};

/// For the whole process.
inline Draw& draw() {
  static Draw settings;
  return settings;
}

// A CUDA build has these.

/// Each dense layer beside cuBLASLt, and attention beside PyTorch: the geometric mean, and then the
/// worst cases.
void run_shapes(Device device, const Report& report);

/// The cost model's choice beside the best of its candidates, likewise.
void run_plans(Device device, const Report& report);

}  // namespace griffin::bench
