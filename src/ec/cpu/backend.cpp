// Deals a step's rows to the CPU's threads in batches, for either family of kernels.
#include "ec/cpu/backend.h"

#include <algorithm>
#include <atomic>

#include "core/cpu.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "core/secret.h"
#include "core/wipe_guard.h"
#include "ec/cpu/constant_time/kernels.h"
#include "ec/cpu/groups.h"
#include "ec/cpu/variable_time/kernels.h"

namespace griffin::ec::cpu {
namespace {

/// About 200 microseconds of work, which repays waking a thread.
constexpr std::int64_t least_share(Form form) { return form == Form::variable_base ? 8 : 64; }

struct Batching {
  int threads;
  std::int64_t batch_rows;
};

/// `room` is the rows that the scratch holds. Less means smaller batches, and then fewer threads.
Batching choose_batching(Form form, std::int64_t rows, std::int64_t room,
                         const tuning::Values& tuned) {
  const std::int64_t at_once = std::min(rows, room);
  const int wanted = tuned[knob::kThreads];
  const int threads = wanted != 0
                          ? core::workers_for(at_once, 1, std::min(wanted, core::cpu_threads()))
                          : core::workers_for(at_once, least_share(form), core::cpu_threads());
  return {threads, std::min<std::int64_t>({tuned.value_or(knob::kBatchRows, kBatchRows),
                                           core::ceil_div(rows, threads), room / threads})};
}

/// Calls `run_batch(chains, batch, scratch)` until every row is done.
template <class RunBatch>
void run_batches(const Multiplication& job, const Context& context, std::string_view timing,
                 std::int64_t row_bytes, RunBatch run_batch) {
  const Batching batching =
      choose_batching(job.form, job.rows, context.scratch.size / row_bytes, context.tuned);
  const std::int64_t batch_rows = batching.batch_rows;
  core::log_debug(context.operation, "cpu, {} time, {} field: {} threads, batches of {} rows",
                  timing, with_best_chains([](auto chains) { return chains.kName; }),
                  batching.threads, batch_rows);

  std::atomic<std::int64_t> next_row = 0;
  core::run_workers(batching.threads, [&](int worker) {
    void* const own =
        static_cast<std::byte*>(context.scratch.data) + worker * batch_rows * row_bytes;
    const core::WipeGuard guard(own, batch_rows * row_bytes);
    core::with_wiped_stack([&] {
      for (std::int64_t first = 0; (first = next_row.fetch_add(batch_rows)) < job.rows;) {
        core::check_interrupt();
        const Multiplication batch = job.slice({first, std::min(job.rows, first + batch_rows)});
        with_best_chains([&](auto chains) { run_batch(chains, batch, own); });
      }
    });
  });
}

template <std::int64_t kRowBytes>
ScratchNeed batches_scratch_need(Form /*form*/, std::int64_t rows, Device /*device*/,
                                 const tuning::Values& tuned) {
  const std::int64_t threads = core::cpu_threads();
  const std::int64_t batched =
      std::min(rows, tuned.value_or(knob::kBatchRows, kBatchRows) * threads);
  return {kRowBytes, std::max<std::int64_t>(core::round_up(batched, threads), 1) * kRowBytes};
}

void run_constant_time(const Multiplication& job, const Context& context) {
  const TableEntry* const table =
      job.form == Form::variable_base ? nullptr : resident_table<constant_time::kWindow>().entries;
  run_batches(job, context, "constant", constant_time::kRowBytes,
              [&](auto chains, const Multiplication& batch, void* scratch) {
                constant_time::run_batch<decltype(chains)>(batch, table, scratch);
              });
}

SignedWindows tuned_windows(const tuning::Values& tuned) {
  constexpr SignedWindows kUntuned = variable_time::kPointWindows;
  return {kUntuned.glv, tuned.value_or(knob::kPointWindow, kUntuned.window)};
}

void run_variable_time(const Multiplication& job, const Context& context) {
  run_variable_time_with(job, context, tuned_windows(context.tuned));
}

tuning::Values variable_time_settings(Form form, std::int64_t rows, Device /*device*/,
                                      std::int64_t scratch, const tuning::Values& tuned) {
  const Batching batching = choose_batching(form, rows, scratch / variable_time::kRowBytes, tuned);
  return {{knob::kBatchRows, static_cast<int>(batching.batch_rows)},
          {knob::kPointWindow, form == Form::variable_base ? tuned_windows(tuned).window : 0},
          {knob::kThreads, batching.threads}};
}

/// Groups differ in size, so threads take short runs of them as they come.
template <class RunRows>
void run_groups(std::int64_t rows, RunRows run_rows) {
  std::atomic<std::int64_t> next_row = 0;
  core::run_workers(core::workers_for(rows, kGroupBatch, core::cpu_threads()), [&](int /*worker*/) {
    core::with_wiped_stack([&] {
      for (std::int64_t first = 0; (first = next_row.fetch_add(kGroupBatch)) < rows;) {
        core::check_interrupt();
        const core::Range run{first, std::min(rows, first + kGroupBatch)};
        with_best_chains([&](auto chains) { run_rows(chains, run); });
      }
    });
  });
}

void sum_groups(const Summation& job, const Context& /*context*/) {
  run_groups(job.rows, [&](auto chains, core::Range rows) {
    sum_rows_variable_time<decltype(chains)>(job, rows);
  });
}

void match_groups(const Matching& job, const Context& /*context*/) {
  run_groups(job.rows,
             [&](auto chains, core::Range rows) { match_rows<decltype(chains)>(job, rows); });
}

constexpr Multiplier kConstantTime{.scratch_need = batches_scratch_need<constant_time::kRowBytes>,
                                   .run = run_constant_time,
                                   .sum = sum_groups,
                                   .match = match_groups};

constexpr Multiplier kVariableTime{.reads_table = true,
                                   .scratch_need = batches_scratch_need<variable_time::kRowBytes>,
                                   .run = run_variable_time,
                                   .sum = sum_groups,
                                   .match = match_groups,
                                   .settings = variable_time_settings};

}  // namespace

const Multiplier& multiplier(Timing timing) {
  return timing == Timing::constant ? kConstantTime : kVariableTime;
}

void run_variable_time_with(const Multiplication& job, const Context& context,
                            SignedWindows windows) {
  run_batches(job, context, "variable", variable_time::kRowBytes,
              [&](auto chains, const Multiplication& batch, void* scratch) {
                variable_time::run_batch<decltype(chains)>(batch, context.table, windows, scratch);
              });
}

}  // namespace griffin::ec::cpu
