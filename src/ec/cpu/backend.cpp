#include "ec/cpu/backend.h"

#include <algorithm>
#include <atomic>

#include "core/cpu.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "core/secret.h"
#include "core/wipe_guard.h"
#include "ec/cpu/field64.h"
#include "ec/cpu/fixed_base.h"
#include "ec/cpu/variable_base.h"
#include "ec/ops/reference.h"

namespace griffin::ec::cpu {
namespace {

constexpr std::int64_t kRowBytes = sizeof(Row<Field64<PortableLimbs>>);

/// About 200 microseconds of work, which repays waking a thread.
constexpr std::int64_t least_share(Form form) { return form == Form::variable_base ? 8 : 64; }

struct Batching {
  int threads;
  std::int64_t batch_rows;
};

/// Less scratch means smaller batches, and then fewer threads.
Batching choose_batching(Form form, std::int64_t rows, std::int64_t scratch,
                         const tuning::Values& tuned) {
  const std::int64_t room = std::min(rows, scratch / kRowBytes);
  const int wanted = tuned[knob::kThreads];
  const int threads = wanted != 0
                          ? core::workers_for(room, 1, std::min(wanted, core::cpu_threads()))
                          : core::workers_for(room, least_share(form), core::cpu_threads());
  return {threads,
          std::min<std::int64_t>({tuned.value_or(knob::kBatchRows, kBatchRows),
                                  core::ceil_div(rows, threads), scratch / kRowBytes / threads})};
}

template <class Field>
void run_batches(const Multiplication& job, const Context& context, Ladder ladder) {
  const Batching batching =
      choose_batching(job.form, job.rows, context.scratch.size, context.tuned);
  const std::int64_t batch_rows = batching.batch_rows;
  core::log_debug(context.operation, "cpu, {} field: {} threads, batches of {} rows", Field::kName,
                  batching.threads, batch_rows);

  std::atomic<std::int64_t> next_row = 0;
  core::run_workers(batching.threads, [&](int worker) {
    Row<Field>* const own = static_cast<Row<Field>*>(context.scratch.data) + worker * batch_rows;
    const core::WipeGuard guard(own, batch_rows * kRowBytes);
    core::with_wiped_stack([&] {
      for (std::int64_t first = 0; (first = next_row.fetch_add(batch_rows)) < job.rows;) {
        core::check_interrupt();
        const Multiplication batch = job.slice({first, std::min(job.rows, first + batch_rows)});
        const std::span rows(own, batch.rows);
        if (job.form == Form::variable_base) {
          multiply_batch(batch, ladder, rows);
        } else {
          add_generator_multiples(batch, context.table, rows);
        }
      }
    });
  });
}

ScratchNeed batches_scratch_need(Form /*form*/, std::int64_t rows, Device /*device*/,
                                 const tuning::Values& tuned) {
  const std::int64_t threads = core::cpu_threads();
  const std::int64_t batched =
      std::min(rows, tuned.value_or(knob::kBatchRows, kBatchRows) * threads);
  return {kRowBytes, std::max<std::int64_t>(core::round_up(batched, threads), 1) * kRowBytes};
}

Ladder tuned_ladder(const tuning::Values& tuned) {
  return {kLadder.glv, tuned.value_or(knob::kPointWindow, kLadder.window)};
}

void run_variable_time(const Multiplication& job, const Context& context) {
  run_with_ladder(job, context, tuned_ladder(context.tuned));
}

tuning::Values batches_settings(Form form, std::int64_t rows, Device /*device*/,
                                std::int64_t scratch, const tuning::Values& tuned) {
  const Batching batching = choose_batching(form, rows, scratch, tuned);
  return {{knob::kBatchRows, static_cast<int>(batching.batch_rows)},
          {knob::kPointWindow, form == Form::variable_base ? tuned_ladder(tuned).window : 0},
          {knob::kThreads, batching.threads}};
}

constexpr Multiplier kVariableTime{.reads_table = true,
                                   .scratch_need = batches_scratch_need,
                                   .run = run_variable_time,
                                   .settings = batches_settings};

void run_by_libsecp256k1(const Multiplication& job, const Context& context) {
  core::log_debug(context.operation, "{} rows by libsecp256k1, in constant time", job.rows);
  reference::for_each_row({0, job.rows}, [&](std::int64_t row) {
    reference::multiply(job.slice({row, row + 1}));
  });
}

constexpr Multiplier kConstantTime{
    .scratch_need = [](Form /*form*/, std::int64_t /*rows*/, Device /*device*/,
                       const tuning::Values& /*tuned*/) { return ScratchNeed{}; },
    .run = run_by_libsecp256k1};

}  // namespace

const Multiplier& multiplier(Timing timing) {
  return timing == Timing::constant ? kConstantTime : kVariableTime;
}

void run_with_ladder(const Multiplication& job, const Context& context, Ladder ladder) {
  with_best_field([&](auto zero) { run_batches<decltype(zero)>(job, context, ladder); });
}

}  // namespace griffin::ec::cpu
