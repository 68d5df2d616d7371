/// What `griffin bench` runs and reports.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "griffin/device.h"

namespace griffin::bench {

/// A speed in the record's unit, and what reached it.
struct Figure {
  std::string name;
  double rate = 0;
};

/// One timed case. It exists only if its output was checked: a wrong result throws instead.
struct Record {
  std::string benchmark;
  std::string detail;  ///< The size and settings, as in "64M keys, window 26".
  std::string unit;    ///< Of every rate here, as in "Mkeys/s" or "TFLOP/s".
  double seconds = 0;  ///< The median time of one call.
  double rate = 0;
  std::vector<Figure> peers{};
  std::vector<Figure> ceilings{};  ///< What the hardware allows, measured in the same run.
  std::string verified;            ///< What was compared, and with what.
};

using Report = std::function<void(const Record&)>;

struct Benchmark {
  std::string name;
  std::string summary;
  /// Reports each case as it finishes. A case that does not suit the device reports nothing.
  std::function<void(Device, const Report&)> run;
  bool by_default = true;  ///< Slow sweeps run only when they are named.
};

std::vector<Benchmark> ec_benchmarks();
std::vector<Benchmark> nn_benchmarks();
std::vector<Benchmark> dense_benchmarks();
std::vector<Benchmark> elementwise_benchmarks();
std::vector<Benchmark> reduction_benchmarks();

}  // namespace griffin::bench
