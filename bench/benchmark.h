/// What `griffin bench` runs and reports.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/measurement.h"
#include "griffin/device.h"

namespace griffin::bench {

/// A speed in the record's unit, and what reached it.
struct Figure {
  std::string name;
  double rate = 0;
  bool took_turns = false;  ///< With Griffin on its device, so that noise struck both alike.
};

struct Stage {
  std::string name;
  double seconds = 0;
};

/// One timed case. It exists only if its output was checked: a wrong result throws instead.
struct Record {
  std::string benchmark;
  std::string detail;      ///< What is asked, as in "64M keys". Baselines know the case by it.
  std::string settings{};  ///< What Griffin chose, as in "window 26 (17 GB)".
  std::int64_t size = 0;   ///< The rows, tokens or elements of a call.
  int window = 0;          ///< Of the table, if there is one.
  std::string unit{};      ///< Of every rate here, as in "Mkeys/s" or "TFLOP/s".
  Measurement measured{};
  double rate = 0;
  std::vector<Figure> peers{};
  std::vector<Figure> ceilings{};  ///< What the hardware allows, measured in the same run.
  double operations = 0;  ///< A call's floating-point operations or multiply-adds, if counted.
  double bytes = 0;       ///< The least that a call reads plus writes, if counted.
  std::vector<Stage> stages{};
  std::string verified{};  ///< What was compared, and with what.

  /// The median time of one call.
  [[nodiscard]] double seconds() const { return measured.seconds.median; }

  /// The power must have been measured.
  [[nodiscard]] double rate_per_watt() const { return rate * seconds() / measured.power->joules; }
};

using Report = std::function<void(const Record&)>;

/// When a benchmark runs without being named.
enum class Kind : std::uint8_t {
  standard,  ///< Always.
  sweep,     ///< With `--all`.
  check,     ///< Never: it takes minutes, and gives no figure that a baseline could hold.
};

struct Benchmark {
  std::string name;
  std::string summary;
  /// Reports each case before it measures the next, since a profile is matched to the records by
  /// order. A case that does not suit the device reports nothing.
  std::function<void(Device, const Report&)> run;
  Kind kind = Kind::standard;
};

std::vector<Benchmark> ec_benchmarks();
std::vector<Benchmark> nn_benchmarks();
std::vector<Benchmark> dense_benchmarks();
Benchmark quantized_linear_benchmark();
std::vector<Benchmark> elementwise_benchmarks();
std::vector<Benchmark> reduction_benchmarks();

}  // namespace griffin::bench
