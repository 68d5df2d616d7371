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
  double seconds;  ///< Allocating is included.
};

TimedTable build_timed(Device device, const ec::TableOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const ec::KeyTable table(device, kEndlessRows, options);
  table.build();
  return {table, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
}

/// The time includes allocating the table, and leaves out freeing the one before it.
Record measure_building(Device device, std::optional<ec::KeyTable>& table) {
  const Timer rebuild = [&] {
    table.reset();
    const TimedTable built = build_timed(device, {});
    table = built.table;
    return built.seconds;
  };
  const Measurement measured = measure_self_timed(device, rebuild);
  const std::int64_t entries = ec::WindowLayout(table->window()).entries();
  Record record{.benchmark = "public_keys",
                .detail = "building the widest table that fits",
                .size = entries,
                .unit = "Mentries/s",
                .measured = measured,
                .rate = millions_a_second(entries, measured.seconds.median)};
  note_table(*table, record);
  return record;
}

void run_on_gpu(Device device, const Report& report) {
  const Limits limits(device);
  const std::int64_t most_rows = rows_that_fit(kMostRows, device);
  Workload workload({.rows = most_rows}, device);
  const Figure peer = time_peer(workload.shape());
  const auto run = [&](std::int64_t rows, const ec::KeyTable* table, const std::string& note) {
    workload.set_constant_time(table == nullptr);
    workload.reset(rows);
    Record record =
        time_with_table("public_keys", workload, table,
                        note + (rows == most_rows ? note_if_fewer(rows, kMostRows) : ""));
    record.peers = {peer};
    limits.apply(workload.shape(), record);
    report(record);
  };

  for (const std::int64_t rows : {kMega, 16 * kMega}) {
    if (rows <= most_rows) run(rows, nullptr, "");
  }

  std::optional<ec::KeyTable> table;
  Record building = measure_building(device, table);
  workload.set_constant_time(false);
  workload.reset(most_rows);
  workload.run({.table = &*table}, {});
  synchronize(device);
  building.verified = "by keys made with it: " + workload.verify();
  report(building);
  for (const std::int64_t rows : {4 * kMega, 16 * kMega}) {
    if (rows < most_rows) run(rows, &*table, "");
  }
  run(most_rows, &*table, "");
  table.emplace(device, kEndlessRows, ec::TableOptions{.max_memory = 2'000'000'000});
  run(most_rows, &*table, ", max_memory 2 GB");
}

Record measure_pipeline(Device device, bool pinned, Workload& workload, const ec::KeyTable& table) {
  const std::int64_t rows = workload.shape().rows;
  workload.reset(rows);
  ec::Stats last;
  const Work work = [&](StreamView stream) {
    last = {};
    workload.run({.table = &table, .stats = &last}, stream);
  };
  const Measurement measured = measure_alone(device, work, {.rounds = pinned ? 5 : 3});
  Record record = verified_record("pipeline", workload, measured,
                                  fmt::format(", {0} to {0}{1}", pinned ? "pinned" : "pageable",
                                              note_if_fewer(rows, kMostRows)));
  if (!workload.shape().constant_time) note_table(table, record);
  record.stages = {{"prepare", last.prepare},
                   {"upload", last.upload},
                   {"compute", last.compute},
                   {"download", last.download},
                   {"verify", last.verify}};
  return record;
}

}  // namespace

void run_public_keys(Device device, const Report& report) {
  if (device.is_cpu()) {
    const int all = core::cpu_threads();
    for (const int threads : all == 1 ? std::vector{1} : std::vector{1, all}) {
      const ThreadLimit limit(threads);
      report(race_on_cpu("public_keys", {.rows = kMega / 4, .constant_time = true}));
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
  table.build();
  for (const bool pinned : {true, false}) {
    Workload workload({.rows = rows_that_fit(kMostRows, Device::cpu())}, Device::cpu(), pinned);
    const Figure ceiling = pinned ? link : staging_ceiling();
    for (const bool constant_time : {true, false}) {
      workload.set_constant_time(constant_time);
      Record record = measure_pipeline(device, pinned, workload, table);
      record.peers = {peer};
      record.ceilings = {ceiling};
      report(record);
    }
  }
}

void run_windows(Device device, const Report& report) {
  // Beyond 20 bits, a CPU builds for longer than anyone would wait for this.
  const int widest = device.is_cpu() ? 20 : ec::kWidestWindow;
  Workload workload({.rows = rows_that_fit(device.is_cpu() ? kMega / 16 : 16 * kMega, device)},
                    device);
  const Limits limits(device);
  for (int window = ec::kNarrowestWindow; window <= widest; ++window) {
    const ec::WindowLayout layout(window);
    if (layout.width(0) != window) continue;  // The same table as a narrower window's.
    if (ec::table_bytes(layout) > free_memory(device) / 4 * 3) return;
    const auto [table, seconds] = build_timed(device, {.window = window});
    workload.reset(workload.shape().rows);
    Record record =
        time_with_table("windows", workload, &table, fmt::format(", window {}", window));
    record.settings = fmt::format("variable time, {} windows, a table of {} built in {:.2f} ms",
                                  layout.count(), describe_size(table), 1e3 * seconds);
    limits.apply(workload.shape(), record);
    report(record);
  }
}

void run_batch_sizes(Device device, const Report& report) {
  const std::int64_t most_rows = device.is_cpu() ? kMega / 4 : kMega;
  Workload workload({.rows = most_rows}, device);
  const ec::KeyTable table(device, device.is_cpu() ? kMega : kEndlessRows);
  const Limits limits(device);
  for (std::int64_t rows = 1024; rows <= most_rows; rows *= 4) {
    workload.reset(rows);
    Record record = time_with_table("batch_sizes", workload, &table);
    limits.apply(workload.shape(), record);
    report(record);
  }
}

}  // namespace griffin::bench
