#include "bench/ec/measure.h"

#include <fmt/core.h>
#include <omp.h>

#include "bench/ec/limits.h"
#include "bench/ec/peer.h"
#include "core/cpu.h"
#include "core/gpu.h"
#include "ec/run/plan.h"

namespace griffin::bench {

ThreadLimit::ThreadLimit(int threads) : previous_(core::cpu_threads()) {
  omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

std::string describe_threads() {
  return fmt::format("{} thread{}", core::cpu_threads(), core::cpu_threads() == 1 ? "" : "s");
}

std::string describe_size(const ec::KeyTable& table) {
  const double megabytes = static_cast<double>(table.size()) / 1e6;
  return megabytes < 1000 ? fmt::format("{:.3g} MB", megabytes)
                          : fmt::format("{:.3g} GB", megabytes / 1000);
}

std::string describe(const ec::KeyTable& table) {
  return fmt::format("window {} ({})", table.window(), describe_size(table));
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

Record verified_record(const std::string& benchmark, Workload& workload,
                       const Measurement& measured, const std::string& variant) {
  const Shape& shape = workload.shape();
  return {.benchmark = benchmark,
          .detail = describe(shape) + variant,
          .settings = shape.constant_time ? "" : "variable time",
          .size = shape.rows,
          .unit = shape.operation == &ec::kPublicKeys ? "Mkeys/s" : "Mrows/s",
          .measured = measured,
          .rate = millions_a_second(shape.rows, measured.seconds.median),
          .verified = workload.verify()};
}

void note_table(const ec::KeyTable& table, Record& record) {
  record.settings += (record.settings.empty() ? "" : ", ") + describe(table);
  record.window = table.window();
}

Measurement measure_in_place(const Workload& workload, const Work& work) {
  const bool brief = workload.device().is_cuda() && workload.shape().rows < 16 * kMega &&
                     workload.shape().operation != &ec::kMultiply;
  const bool lengthy = workload.device().is_cpu() || workload.shape().operation == &ec::kMultiply;
  return measure_alone(
      workload.device(), work,
      {.clock = Clock::events, .rounds = lengthy ? 3 : 5, .calls_per_round = brief ? 4 : 1});
}

Record race_on_cpu(const std::string& benchmark, const Shape& shape) {
  Workload workload(shape, Device::cpu());
  Peer peer(shape);
  ec::Stats stats;
  const bool multiplies = shape.operation == &ec::kMultiply;
  const bool builds_table = !multiplies && !shape.constant_time;
  const bool times_arithmetic = multiplies && !shape.constant_time;
  const int window =
      !builds_table
          ? 0
          : ec::make_plan({.operation = "bench", .device = Device::cpu(), .rows = shape.rows})
                .window;
  const FieldCeiling ceiling(shape, window);
  std::vector<Work> contenders{[&](StreamView stream) { workload.run({.stats = &stats}, stream); },
                               [&](StreamView /*unused*/) { peer.run(); }};
  if (times_arithmetic)
    contenders.emplace_back([&](StreamView /*unused*/) { peer.run_without_encoding(); });
  contenders.push_back(ceiling.work());
  const auto [ours, seconds] =
      measure_in_turns(Device::cpu(), contenders, {.rounds = shape.rows < kMega ? 5 : 3});

  Record record = verified_record(benchmark, workload, ours, ", " + describe_threads());
  if (builds_table) {
    record.window = window;
    record.settings +=
        fmt::format(", building the table for window {} included ({:.0f}% of the time)",
                    record.window, 100 * stats.table / stats.total);
  }
  record.peers.push_back(peer.figure(seconds[1]));
  if (times_arithmetic) record.peers.push_back(peer.figure_without_encoding(seconds[2]));
  for (Figure& figure : record.peers) figure.took_turns = true;
  record.ceilings = {ceiling.figure(seconds.back())};
  return record;
}

Record time_with_table(const std::string& benchmark, Workload& workload, const ec::KeyTable* table,
                       const std::string& variant) {
  if (table != nullptr) table->build();
  const Work work = [&](StreamView stream) { workload.run({.table = table}, stream); };
  Record record;
  if (workload.device().is_cpu()) {
    const FieldCeiling ceiling(workload.shape(), table != nullptr ? table->window() : 0);
    const auto [ours, seconds] =
        measure_in_turns(Device::cpu(), {work, ceiling.work()}, {.rounds = 7});
    record = verified_record(benchmark, workload, ours, variant);
    record.ceilings = {ceiling.figure(seconds.back())};
  } else {
    record = verified_record(benchmark, workload, measure_in_place(workload, work), variant);
  }
  if (table != nullptr) note_table(*table, record);
  return record;
}

}  // namespace griffin::bench
