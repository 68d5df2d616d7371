#include "ec/cpu/backend.h"

#include <algorithm>
#include <atomic>

#include "core/cpu.h"
#include "core/log.h"
#include "core/secret.h"
#include "core/tuning/store.h"
#include "ec/cpu/field64.h"
#include "ec/cpu/fixed_base.h"
#include "ec/cpu/variable_base.h"
#include "ec/tuning_case.h"

namespace griffin::ec::cpu {
namespace {

constexpr std::int64_t kRowBytes = sizeof(Row<Field64<PortableLimbs>>);

/// About 200 microseconds of work, which repays waking a thread.
constexpr std::int64_t least_share(Operation operation) {
  return operation == Operation::multiply ? 8 : 64;
}

template <class Field>
void run_batches(const Job& job, const TableView& table, const Workspace& scratch, Ladder ladder,
                 int workers, std::int64_t batch_rows) {
  core::log_debug(name_of(job.operation), "cpu, {} field: {} threads, batches of {} rows",
                  Field::kName, workers, batch_rows);

  std::atomic<std::int64_t> next_row = 0;
  core::run_workers(workers, [&](int worker) {
    Row<Field>* const own = static_cast<Row<Field>*>(scratch.data) + worker * batch_rows;
    core::with_wiped_stack([&] {
      for (std::int64_t first = 0; (first = next_row.fetch_add(batch_rows)) < job.rows;) {
        const Job batch = job.slice({first, std::min(job.rows, first + batch_rows)});
        const std::span rows(own, batch.rows);
        if (job.operation == Operation::multiply) {
          multiply_batch(batch, ladder, rows);
        } else {
          add_generator_multiples(batch, table, rows);
        }
      }
    });
    core::wipe(own, batch_rows * kRowBytes);
  });
}

}  // namespace

ScratchNeed scratch_need(Operation operation, std::int64_t rows) {
  const tuning::Values& tuned =
      tuning::look_up(Device::cpu(), case_of(operation, std::min(rows, kChunkRows)));
  const std::int64_t threads = core::cpu_threads();
  const std::int64_t batched =
      std::min(rows, tuned.value_or(knob::kBatchRows, kBatchRows) * threads);
  return {kRowBytes, std::max<std::int64_t>(core::round_up(batched, threads), 1) * kRowBytes};
}

void run(const Job& job, const TableView& table, const Workspace& scratch,
         std::optional<Ladder> ladder) {
  const tuning::Values values = kernel_choice(job.operation, job.rows, scratch.size).values;
  if (!ladder) ladder = {kLadder.glv, values[knob::kPointWindow]};
  with_best_field([&](auto zero) {
    run_batches<decltype(zero)>(job, table, scratch, *ladder, values[knob::kThreads],
                                values[knob::kBatchRows]);
  });
}

tuning::Choice kernel_choice(Operation operation, std::int64_t rows, std::int64_t scratch) {
  const tuning::Case chunk = case_of(operation, std::min(rows, kChunkRows));
  const tuning::Values& tuned = tuning::look_up(Device::cpu(), chunk);
  const std::int64_t room = std::min(chunk.rows, scratch / kRowBytes);
  const int workers =
      tuned[knob::kThreads] != 0
          ? core::workers_for(room, 1, std::min(tuned[knob::kThreads], core::cpu_threads()))
          : core::workers_for(room, least_share(operation), core::cpu_threads());
  const auto batch_rows =
      std::min<std::int64_t>({tuned.value_or(knob::kBatchRows, kBatchRows),
                              core::ceil_div(chunk.rows, workers), scratch / kRowBytes / workers});
  const int window = tuned.value_or(knob::kPointWindow, kLadder.window);
  return {chunk,
          {{knob::kBatchRows, static_cast<int>(batch_rows)},
           {knob::kPointWindow, operation == Operation::multiply ? window : 0},
           {knob::kThreads, workers}}};
}

}  // namespace griffin::ec::cpu
