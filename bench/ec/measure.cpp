#include "bench/ec/measure.h"

#include <fmt/core.h>
#include <omp.h>

#include "bench/ec/limits.h"
#include "bench/ec/peer.h"
#include "core/cpu.h"
#include "core/gpu.h"
#include "ec/plan.h"

namespace griffin::bench {

ThreadLimit::ThreadLimit(int threads) : previous_(core::cpu_threads()) {
  omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

std::string describe_threads() {
  return fmt::format("{} thread{}", core::cpu_threads(), core::cpu_threads() == 1 ? "" : "s");
}

std::string describe(const ec::KeyTable& table) {
  const double megabytes = static_cast<double>(table.size()) / 1e6;
  return fmt::format("window {} ({:.3g} {})", table.window(),
                     megabytes < 1000 ? megabytes : megabytes / 1000,
                     megabytes < 1000 ? "MB" : "GB");
}

std::int64_t free_memory(Device device) {
  return device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory("bench", device);
}

std::int64_t rows_that_fit(std::int64_t wanted, Device device) {
  constexpr std::int64_t kKeyRowBytes =
      ec::kScalarSize + ec::point_size(ec::Format::compressed) + 1;
  const std::int64_t free = free_memory(device);
  while (wanted > 1 && wanted * kKeyRowBytes > free / 3) wanted /= 2;
  return wanted;
}

std::string note_if_fewer(std::int64_t rows, std::int64_t wanted) {
  if (rows == wanted) return "";
  return fmt::format(", sized down from {}M to fit the memory", wanted / kMega);
}

Record verified_record(const std::string& benchmark, Workload& workload, double seconds,
                       const std::string& settings) {
  const Shape& shape = workload.shape();
  return {.benchmark = benchmark,
          .detail = describe(shape) + (settings.empty() ? "" : ", " + settings),
          .unit = shape.operation == ec::Operation::public_keys ? "Mkeys/s" : "Mrows/s",
          .seconds = seconds,
          .rate = millions_a_second(shape.rows, seconds),
          .verified = workload.verify()};
}

double time_in_place(const Workload& workload, const Work& work) {
  const bool brief = workload.device().is_cuda() && workload.shape().rows < 16 * kMega &&
                     workload.shape().operation != ec::Operation::multiply;
  const bool lengthy =
      workload.device().is_cpu() || workload.shape().operation == ec::Operation::multiply;
  return time_alone(
      workload.device(), work,
      {.clock = Clock::events, .rounds = lengthy ? 3 : 5, .calls_per_round = brief ? 4 : 1});
}

Record race_on_cpu(const std::string& benchmark, const Shape& shape) {
  Workload workload(shape, Device::cpu());
  Peer peer(shape);
  ec::Stats stats;
  std::vector<Work> contenders{[&](StreamView stream) { workload.run({.stats = &stats}, stream); },
                               [&](StreamView /*unused*/) { peer.run(); }};
  const bool multiplies = shape.operation == ec::Operation::multiply;
  if (multiplies)
    contenders.emplace_back([&](StreamView /*unused*/) { peer.run_without_encoding(); });
  const std::vector<double> seconds =
      time_in_turns(Device::cpu(), contenders, {.rounds = shape.rows < kMega ? 5 : 3});

  const int window =
      ec::make_plan({.operation = "bench", .device = Device::cpu(), .rows = shape.rows}).window;
  const std::string table =
      multiplies ? ""
                 : fmt::format(", building the table for window {} included ({:.0f}% of the time)",
                               window, 100 * stats.table / stats.total);
  Record record = verified_record(benchmark, workload, seconds[0], describe_threads() + table);
  record.peers.push_back(peer.figure(seconds[1]));
  if (multiplies) record.peers.push_back(peer.figure_without_encoding(seconds[2]));
  record.ceilings.push_back(cpu_ceiling(shape, window));
  return record;
}

Record time_with_table(const std::string& benchmark, Workload& workload,
                       const ec::KeyTable* table) {
  const double seconds =
      time_in_place(workload, [&](StreamView stream) { workload.run({.table = table}, stream); });
  return verified_record(benchmark, workload, seconds, table != nullptr ? describe(*table) : "");
}

}  // namespace griffin::bench
