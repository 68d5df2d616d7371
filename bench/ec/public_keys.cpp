#include <fmt/core.h>

#include <chrono>
#include <optional>

#include "bench/ec/cases.h"
#include "bench/ec/limits.h"
#include "bench/ec/measure.h"
#include "bench/ec/peer.h"
#include "core/cpu.h"
#include "ec/math/windows.h"

namespace griffin::bench {
namespace {

constexpr std::int64_t kMostRows = 64 * kMega;

struct TimedTable {
  ec::KeyTable table;
  double seconds;  ///< Of the constructor, so allocating is included.
};

TimedTable build_timed(Device device, const ec::TableOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const ec::KeyTable table(device, kEndlessRows, options);
  return {table, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
}

void run_on_gpu(Device device, const Report& report) {
  const GpuLimits limits(device);
  const std::int64_t most_rows = rows_that_fit(kMostRows, device);
  Workload workload({.rows = most_rows}, device);
  const Figure peer = time_peer(workload.shape());
  const auto run = [&](std::int64_t rows, const ec::KeyTable& table, const std::string& note) {
    workload.reset(rows);
    Record record = time_with_table("public_keys", workload, &table);
    record.detail += note + (rows == most_rows ? note_if_fewer(rows, kMostRows) : "");
    record.peers = {peer};
    record.ceilings = {limits.ceiling(workload.shape(), table.window())};
    report(record);
    return record.verified;
  };

  {
    const auto [table, seconds] = build_timed(device, {});
    for (const std::int64_t rows : {4 * kMega, 16 * kMega}) {
      if (rows < most_rows) run(rows, table, "");
    }
    const std::string verified = run(most_rows, table, "");
    report({.benchmark = "public_keys",
            .detail = "building the widest table that fits, " + describe(table),
            .unit = "Mentries/s",
            .seconds = seconds,
            .rate = millions_a_second(ec::WindowLayout(table.window()).entries(), seconds),
            .verified = "by keys made with it: " + verified});
  }
  run(most_rows, build_timed(device, {.max_memory = 2'000'000'000}).table, ", max_memory 2 GB");
}

void run_pipeline_from(bool pinned, const ec::KeyTable& table, const Report& report,
                       const Figure& peer, const Figure& link) {
  const std::int64_t rows = rows_that_fit(kMostRows, Device::cpu());
  Workload workload({.rows = rows}, Device::cpu(), pinned);
  ec::Stats last;
  const Work work = [&](StreamView stream) {
    last = {};
    workload.run({.table = &table, .stats = &last}, stream);
  };
  const double seconds = time_alone(table.device(), work, {.rounds = pinned ? 5 : 3});
  const std::string settings = fmt::format(
      "{0} to {0}, {1}{2}; ms in the last call: prepare {3:.0f}, upload {4:.0f}, compute {5:.0f}, "
      "download {6:.0f}, verify {7:.0f}",
      pinned ? "pinned" : "pageable", describe(table), note_if_fewer(rows, kMostRows),
      1e3 * last.prepare, 1e3 * last.upload, 1e3 * last.compute, 1e3 * last.download,
      1e3 * last.verify);
  Record record = verified_record("pipeline", workload, seconds, settings);
  record.peers = {peer};
  record.ceilings = {link};
  report(record);
}

}  // namespace

void run_public_keys(Device device, const Report& report) {
  if (device.is_cpu()) {
    const int all = core::cpu_threads();
    for (const int threads : all == 1 ? std::vector{1} : std::vector{1, all}) {
      const ThreadLimit limit(threads);
      report(race_on_cpu("public_keys", {.rows = kMega}));
    }
  } else {
    run_on_gpu(device, report);
  }
}

void run_pipeline(Device device, const Report& report) {
  if (device.is_cpu()) return;
  const Figure link = link_ceiling(device);
  const Figure peer = time_peer({});
  const ec::KeyTable table(device, kEndlessRows);
  for (const bool pinned : {true, false}) run_pipeline_from(pinned, table, report, peer, link);
}

void run_windows(Device device, const Report& report) {
  // Beyond 20 bits, a CPU builds for longer than anyone would wait for this.
  const int widest = device.is_cpu() ? 20 : ec::kWidestWindow;
  Workload workload({.rows = rows_that_fit(device.is_cpu() ? kMega / 16 : 16 * kMega, device)},
                    device);
  for (int window = ec::kNarrowestWindow; window <= widest; ++window) {
    const ec::WindowLayout layout(window);
    if (layout.width(0) != window) continue;  // The same table as a narrower window's.
    if (ec::table_bytes(layout) > free_memory(device) / 4 * 3) return;
    const auto [table, seconds] = build_timed(device, {.window = window});
    workload.reset(workload.shape().rows);
    Record record = time_with_table("windows", workload, &table);
    record.detail += fmt::format(", {} windows, built in {:.2f} ms", layout.count(), 1e3 * seconds);
    report(record);
  }
}

void run_exhaustive(Device device, const Report& report) {
  if (device.is_cpu()) return;
  constexpr std::int64_t kRows = 100'000'000;
  constexpr int kParts = 20;
  std::optional<ec::KeyTable> table;  // Sized once the first part has its memory.
  double seconds = 0;
  for (int part = 0; part < kParts; ++part) {
    Workload workload({.rows = kRows / kParts}, device, false, part + 1);
    if (!table) table.emplace(device, kEndlessRows);
    const Work work = [&](StreamView stream) { workload.run({.table = &*table}, stream); };
    seconds += time_alone(device, work, {.clock = Clock::events, .rounds = 1});
    workload.verify_all();
  }
  report({.benchmark = "public_keys_exhaustive",
          .detail = fmt::format("{} keys in {} calls, {}", kRows, kParts, describe(*table)),
          .unit = "Mkeys/s",
          .seconds = seconds / kParts,
          .rate = millions_a_second(kRows, seconds),
          .verified = fmt::format("all {} rows equal libsecp256k1's", kRows)});
}

}  // namespace griffin::bench
