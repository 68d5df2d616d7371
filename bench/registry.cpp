#include "bench/registry.h"

#include <algorithm>

#include "core/fail.h"

namespace griffin::bench {

std::vector<Benchmark> all_benchmarks() {
  std::vector<Benchmark> all = ec_benchmarks();
  for (Benchmark& benchmark : nn_benchmarks()) all.push_back(std::move(benchmark));
  for (Benchmark& benchmark : dense_benchmarks()) all.push_back(std::move(benchmark));
  all.push_back(quantized_linear_benchmark());
  for (Benchmark& benchmark : elementwise_benchmarks()) all.push_back(std::move(benchmark));
  for (Benchmark& benchmark : reduction_benchmarks()) all.push_back(std::move(benchmark));
  return all;
}

std::vector<Benchmark> select_benchmarks(const std::vector<std::string>& names, bool with_sweeps) {
  std::vector<Benchmark> all = all_benchmarks();
  if (names.empty()) {
    std::erase_if(all, [&](const Benchmark& benchmark) {
      return benchmark.kind == Kind::check || (benchmark.kind == Kind::sweep && !with_sweeps);
    });
    return all;
  }
  std::vector<Benchmark> selected;
  for (const std::string& name : names) {
    const auto found = std::find_if(all.begin(), all.end(),
                                    [&](const Benchmark& known) { return known.name == name; });
    if (found == all.end()) core::fail("bench", "there is no benchmark named '{}'", name);
    selected.push_back(*found);
  }
  return selected;
}

}  // namespace griffin::bench
