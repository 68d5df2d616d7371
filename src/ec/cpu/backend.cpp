// Deals a step's rows to the CPU's threads in batches, for any family of kernels.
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
#include "ec/cpu/lanes/kernels.h"
#include "ec/cpu/variable_time/kernels.h"

namespace griffin::ec::cpu {
namespace {

/// The kernels for that many rows, or null if they are to be computed one by one.
const lanes::Kernels* lanes_for(std::int64_t rows, std::int64_t scratch) {
  const bool suits = rows >= lanes::kLeastRows && scratch >= lanes::kPackRows * lanes::kRowBytes;
  return suits ? lanes::kernels() : nullptr;
}

struct Batching {
  int threads;
  std::int64_t batch_rows;
  std::int64_t row_bytes;  ///< Of scratch.
};

/// `least_share` rows are about 200 microseconds of work, which repays waking a thread.
int choose_threads(std::int64_t at_once, std::int64_t least_share, const tuning::Values& tuned) {
  const int wanted = tuned[knob::kThreads];
  return wanted != 0 ? core::workers_for(at_once, 1, std::min(wanted, core::cpu_threads()))
                     : core::workers_for(at_once, least_share, core::cpu_threads());
}

/// Less scratch means smaller batches, and then fewer threads.
Batching choose_batching(Form form, std::int64_t rows, std::int64_t scratch, std::int64_t row_bytes,
                         const tuning::Values& tuned) {
  const std::int64_t room = scratch / row_bytes;
  const int threads =
      choose_threads(std::min(rows, room), form == Form::variable_base ? 8 : 64, tuned);
  return {threads,
          std::min<std::int64_t>({tuned.value_or(knob::kBatchRows, kBatchRows),
                                  core::ceil_div(rows, threads), room / threads}),
          row_bytes};
}

/// k·P inverts only once a batch, so its batches can be short enough to even out the threads.
std::int64_t untuned_lanes_batch(Form form) {
  return form == Form::variable_base ? 256 : lanes::kBatchRows;
}

/// The same in whole packs. Unless batches are tuned, each thread gets equally many.
Batching choose_lanes_batching(Form form, std::int64_t rows, std::int64_t scratch,
                               const tuning::Values& tuned) {
  using lanes::kPackRows;
  const std::int64_t packs = core::ceil_div(rows, kPackRows);
  const std::int64_t room = scratch / (kPackRows * lanes::kRowBytes);
  const int threads =
      choose_threads(std::min(packs, room), form == Form::variable_base ? 2 : 16, tuned);
  const std::int64_t share = core::ceil_div(packs, threads);
  const std::int64_t wanted =
      tuned[knob::kBatchRows] != 0
          ? tuned[knob::kBatchRows] / kPackRows
          : core::ceil_div(share, core::ceil_div(share, untuned_lanes_batch(form) / kPackRows));
  return {threads, std::min({wanted, share, room / threads}) * kPackRows, lanes::kRowBytes};
}

/// Calls `run_batch(batch, scratch)` until every row is done.
template <std::size_t kStackBytes, class RunBatch>
void run_batches(const Multiplication& job, const Context& context, const Batching& batching,
                 std::string_view timing, std::string_view field, RunBatch run_batch) {
  const auto [threads, batch_rows, row_bytes] = batching;
  core::log_debug(context.operation, "cpu, {} time, {} field: {} threads, batches of {} rows",
                  timing, field, threads, batch_rows);
  std::atomic<std::int64_t> next_row = 0;
  core::run_workers(threads, [&, rows = batch_rows, bytes = batch_rows * row_bytes](int worker) {
    void* const own = static_cast<std::byte*>(context.scratch.data) + worker * bytes;
    const core::WipeGuard guard(own, bytes);
    core::with_wiped_stack<kStackBytes>([&] {
      for (std::int64_t first = 0; (first = next_row.fetch_add(rows)) < job.rows;) {
        core::check_interrupt();
        run_batch(job.slice({first, std::min(job.rows, first + rows)}), own);
      }
    });
  });
}

/// Calls `run_batch(chains, batch, scratch)`.
template <class RunBatch>
void run_one_by_one(const Multiplication& job, const Context& context, std::string_view timing,
                    std::int64_t row_bytes, RunBatch run_batch) {
  run_batches<core::kWipedStackBytes>(
      job, context,
      choose_batching(job.form, job.rows, context.scratch.size, row_bytes, context.tuned), timing,
      with_best_chains([](auto chains) { return chains.kName; }),
      [&](const Multiplication& batch, void* scratch) {
        with_best_chains([&](auto chains) { run_batch(chains, batch, scratch); });
      });
}

int lanes_point_window(const tuning::Values& tuned) {
  return tuned.value_or(knob::kPointWindow, lanes::kPointWindow);
}

void run_in_lanes(const lanes::Kernels& kernels, const Multiplication& job, const Context& context,
                  std::string_view timing, const lanes::Windows& windows) {
  const int window = lanes_point_window(context.tuned);
  run_batches<lanes::kStackBytes>(
      job, context, choose_lanes_batching(job.form, job.rows, context.scratch.size, context.tuned),
      timing, kernels.name, [&](const Multiplication& batch, void* scratch) {
        if (job.form == Form::variable_base) return kernels.variable_base(batch, window, scratch);
        kernels.fixed_base(batch, windows, scratch);
      });
}

template <std::int64_t kRowBytes>
ScratchNeed batches_scratch_need(Form form, std::int64_t rows, Device /*device*/,
                                 const tuning::Values& tuned) {
  const std::int64_t threads = core::cpu_threads();
  if (rows >= lanes::kLeastRows && lanes::kernels() != nullptr) {
    const std::int64_t batch =
        tuned[knob::kBatchRows] != 0 ? tuned[knob::kBatchRows] : untuned_lanes_batch(form);
    // Each thread's last pack may be ragged.
    return {kRowBytes,
            std::min(rows + threads * lanes::kPackRows, threads * batch) * lanes::kRowBytes};
  }
  const std::int64_t batched =
      std::min(rows, tuned.value_or(knob::kBatchRows, kBatchRows) * threads);
  return {kRowBytes, std::max<std::int64_t>(core::round_up(batched, threads), 1) * kRowBytes};
}

void run_constant_time(const Multiplication& job, const Context& context) {
  const bool reads_table = job.form != Form::variable_base;
  if (const lanes::Kernels* const kernels = lanes_for(job.rows, context.scratch.size)) {
    return run_in_lanes(*kernels, job, context, "constant",
                        reads_table ? lanes::constant_time_windows() : lanes::Windows{kNoTable});
  }
  const TableEntry* const table =
      reads_table ? resident_table<constant_time::kWindow>().entries : nullptr;
  run_one_by_one(job, context, "constant", constant_time::kRowBytes,
                 [&](auto chains, const Multiplication& batch, void* scratch) {
                   constant_time::run_batch<decltype(chains)>(batch, table, scratch);
                 });
}

SignedWindows tuned_windows(const tuning::Values& tuned) {
  constexpr SignedWindows kUntuned = variable_time::kPointWindows;
  return {kUntuned.glv, tuned.value_or(knob::kPointWindow, kUntuned.window)};
}

void run_variable_time(const Multiplication& job, const Context& context) {
  if (const lanes::Kernels* const kernels = lanes_for(job.rows, context.scratch.size)) {
    return run_in_lanes(*kernels, job, context, "variable", {context.table});
  }
  run_variable_time_with(job, context, tuned_windows(context.tuned));
}

tuning::Values variable_time_settings(Form form, std::int64_t rows, Device /*device*/,
                                      std::int64_t scratch, const tuning::Values& tuned) {
  const bool in_lanes = lanes_for(rows, scratch) != nullptr;
  const Batching batching =
      in_lanes ? choose_lanes_batching(form, rows, scratch, tuned)
               : choose_batching(form, rows, scratch, variable_time::kRowBytes, tuned);
  const int window = in_lanes ? lanes_point_window(tuned) : tuned_windows(tuned).window;
  return {{knob::kBatchRows, static_cast<int>(batching.batch_rows)},
          {knob::kPointWindow, form == Form::variable_base ? window : 0},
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
  run_one_by_one(job, context, "variable", variable_time::kRowBytes,
                 [&](auto chains, const Multiplication& batch, void* scratch) {
                   variable_time::run_batch<decltype(chains)>(batch, context.table, windows,
                                                              scratch);
                 });
}

}  // namespace griffin::ec::cpu
