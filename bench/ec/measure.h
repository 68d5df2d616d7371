/// What the curve benchmarks share.
#pragma once

#include <cstdint>
#include <string>

#include "bench/benchmark.h"
#include "bench/ec/workload.h"
#include "bench/timing.h"

namespace griffin::bench {

/// As `expected_rows`, it asks for the widest table that fits.
inline constexpr std::int64_t kEndlessRows = std::int64_t{1} << 50;

inline double millions_a_second(std::int64_t count, double seconds) {
  return static_cast<double>(count) / seconds / 1e6;
}

/// Holds the CPU's calls to some threads for a scope.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int previous_;
};

/// As in "1 thread".
std::string describe_threads();

/// As in "1.1 GB".
std::string describe_size(const ec::KeyTable& table);

/// As in "window 22 (1.1 GB)".
std::string describe(const ec::KeyTable& table);

std::int64_t free_memory(Device device);

/// `wanted`, halved until the operands take at most a third of the device's free memory.
std::int64_t rows_that_fit(std::int64_t wanted, Device device);

/// A remark for the detail if there are fewer rows than were wanted, or else nothing.
std::string note_if_fewer(std::int64_t rows, std::int64_t wanted);

/// Verifies the workload's last run, and makes its record. `variant` ends the detail.
Record verified_record(const std::string& benchmark, Workload& workload,
                       const Measurement& measured, const std::string& variant = {});

void note_table(const ec::KeyTable& table, Record& record);

/// Times `work` on the workload's own device, copies excluded.
Measurement measure_in_place(const Workload& workload, const Work& work);

/// Times the workload on the CPU in turns with libsecp256k1 on the same threads. Each variable-time
/// call builds its own table.
Record race_on_cpu(const std::string& benchmark, const Shape& shape);

/// Times the workload where it lies, with a table built beforehand, or null if it reads none.
Record time_with_table(const std::string& benchmark, Workload& workload, const ec::KeyTable* table,
                       const std::string& variant = {});

}  // namespace griffin::bench
