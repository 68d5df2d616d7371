#pragma once

#include <string>
#include <vector>

#include "bench/benchmark.h"

namespace griffin::bench {

std::vector<Benchmark> all_benchmarks();

/// The benchmarks of these names, in their order; or, given none, the standard ones.
std::vector<Benchmark> select_benchmarks(const std::vector<std::string>& names, bool with_sweeps);

}  // namespace griffin::bench
