#include "ec/cpu/backend.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/cpu.h"
#include "core/log.h"
#include "ec/cpu/field64.h"
#include "ec/cpu/fixed_base.h"
#include "ec/cpu/variable_base.h"

namespace griffin::ec::cpu {
namespace {

constexpr std::int64_t kRowBytes = sizeof(Row<Field64<PortableLimbs>>);

/// About 200 microseconds of work, which repays waking a thread.
constexpr std::int64_t least_share(Operation operation) {
  return operation == Operation::multiply ? 8 : 64;
}

/// Clears what the frames below the caller's have spilled of scalars and digits.
[[gnu::noinline]] void wipe_stack() {
  std::array<std::byte, 16 << 10> frames;
  core::wipe(frames.data(), frames.size());
}

template <class Field>
void run_batches(const Job& job, const TableView& table, const Workspace& scratch, Ladder ladder) {
  const std::int64_t room = std::min(job.rows, scratch.size / kRowBytes);
  const int workers = core::workers_for(room, least_share(job.operation), core::cpu_threads());
  const std::int64_t batch_rows =
      std::min({kBatchRows, core::ceil_div(job.rows, workers), scratch.size / kRowBytes / workers});
  core::log_debug(name_of(job.operation), "cpu, {} field: {} threads, batches of {} rows",
                  Field::kName, workers, batch_rows);

  std::atomic<std::int64_t> next_row = 0;
  core::run_workers(workers, [&](int worker) {
    Row<Field>* const own = static_cast<Row<Field>*>(scratch.data) + worker * batch_rows;
    for (std::int64_t first = 0; (first = next_row.fetch_add(batch_rows)) < job.rows;) {
      const Job batch = job.slice({first, std::min(job.rows, first + batch_rows)});
      const std::span rows(own, batch.rows);
      if (job.operation == Operation::multiply) {
        multiply_batch(batch, ladder, rows);
      } else {
        add_generator_multiples(batch, table, rows);
      }
    }
    core::wipe(own, batch_rows * kRowBytes);
    wipe_stack();
  });
}

}  // namespace

ScratchNeed scratch_need(std::int64_t rows) {
  const std::int64_t threads = core::cpu_threads();
  const std::int64_t batched = std::min(rows, kBatchRows * threads);
  return {kRowBytes, std::max<std::int64_t>(core::round_up(batched, threads), 1) * kRowBytes};
}

void run(const Job& job, const TableView& table, const Workspace& scratch, Ladder ladder) {
  with_best_field([&](auto zero) { run_batches<decltype(zero)>(job, table, scratch, ladder); });
}

}  // namespace griffin::ec::cpu
