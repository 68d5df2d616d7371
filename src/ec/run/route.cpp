#include "ec/run/route.h"

#include <algorithm>

#include "core/gpu.h"
#include "core/tuning/store.h"
#include "core/wipe_guard.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"

namespace griffin::ec {
namespace {

/// The rows that go through the steps together, with memory for none of their temporaries yet.
core::Columns temporaries_for(const Route& route, std::int64_t rows) {
  const Operation& operation = *route.operation;
  const bool on_cpu = route.compute.is_cpu();
  core::Columns temporaries{on_cpu ? std::min(rows, kCpuChunkRows) : rows};
  for (const ColumnSpec& spec : operation.columns.subspan(operation.operands().size())) {
    temporaries.list.push_back(spec.column(Format::uncompressed));
  }
  // Enough to fill the device, so that the scratch does not grow with the batch.
  const std::int64_t longest = on_cpu ? 1 << 16 : 1 << 20;
  if (!temporaries.list.empty()) temporaries.rows = std::min(rows, longest);
  return temporaries;
}

/// With little scratch, fewer rows go through the steps together, down to this many.
std::int64_t fewest_rows(const Route& route, const core::Columns& temporaries) {
  if (temporaries.list.empty()) return temporaries.rows;
  return std::min<std::int64_t>(temporaries.rows, route.compute.is_cpu() ? 1 << 10 : 1 << 16);
}

ScratchNeed need_beside(const Route& route, const core::Columns& temporaries) {
  const tuning::Values& tuned = route.tuned(temporaries.rows, Operands::plain);
  ScratchNeed most;
  for (const Form form : route.operation->forms) {
    const auto [least, best] =
        route.multiplier().scratch_need(form, temporaries.rows, route.compute, tuned);
    most = {std::max(most.least, least), std::max(most.best, best)};
  }
  return {temporaries.packed_size() + most.least, temporaries.packed_size() + most.best};
}

core::Columns temporaries_within(const Route& route, std::int64_t rows, std::int64_t scratch) {
  core::Columns temporaries = temporaries_for(route, rows);
  const std::int64_t fewest = fewest_rows(route, temporaries);
  while (temporaries.rows > fewest && need_beside(route, temporaries).best > scratch) {
    temporaries.rows = std::max(fewest, temporaries.rows / 2);
  }
  return temporaries;
}

}  // namespace

Timing timing_of(const Operation& operation, const Options& options) {
  return options.constant_time && operation.has_secret() ? Timing::constant : Timing::variable;
}

const Multiplier& Route::multiplier() const {
  if constexpr (core::kCudaBuilt) {
    if (compute.is_cuda()) return cuda::multiplier(timing);
  }
  return cpu::multiplier(timing);
}

bool Route::reads_table() const {
  const auto has_generator = [](Form form) { return form != Form::variable_base; };
  return multiplier().reads_table && std::ranges::any_of(operation->forms, has_generator);
}

const tuning::Values& Route::tuned(std::int64_t rows, Operands where) const {
  static const tuning::Values none;
  if (timing == Timing::constant) return none;
  return tuning::look_up(compute, case_of(*operation, rows, where));
}

ScratchNeed steps_scratch_need(const Route& route, std::int64_t rows) {
  core::Columns temporaries = temporaries_for(route, rows);
  const ScratchNeed need = need_beside(route, temporaries);
  if (temporaries.list.empty()) return need;
  temporaries.rows = fewest_rows(route, temporaries);
  return {need_beside(route, temporaries).least, need.best};
}

void run_steps(const Route& route, const core::Columns& columns, const TableView& table,
               const Workspace& scratch, StreamView stream) {
  const core::Columns temporaries =
      temporaries_within(route, columns.rows, scratch.size).packed_into(scratch.data);
  const std::int64_t taken = temporaries.packed_size();
  const core::WipeGuard guard(scratch.data, route.compute.is_cpu() ? taken : 0);
  const Context context{.operation = route.operation->name,
                        .multiplier = route.multiplier(),
                        .table = table,
                        .scratch = {static_cast<std::byte*>(scratch.data) + taken,
                                    scratch.size - taken, route.compute},
                        .stream = stream,
                        .tuned = route.tuned(temporaries.rows, Operands::plain)};
  for (std::int64_t first = 0; first < columns.rows; first += temporaries.rows) {
    Job job(columns.slice({first, std::min(columns.rows, first + temporaries.rows)}));
    job.list.insert(job.list.end(), temporaries.list.begin(), temporaries.list.end());
    route.operation->steps(job, context);
  }
}

tuning::Choice steps_choice(const Route& route, std::int64_t rows, std::int64_t scratch) {
  const core::Columns temporaries = temporaries_for(route, rows);
  const Operation& operation = *route.operation;
  tuning::Choice choice{case_of(operation, temporaries.rows), {}};
  const auto settings = route.multiplier().settings;
  if (settings == nullptr || operation.forms.empty()) return choice;
  choice.values =
      settings(operation.forms.front(), temporaries.rows, route.compute,
               scratch - temporaries.packed_size(), route.tuned(temporaries.rows, Operands::plain));
  return choice;
}

}  // namespace griffin::ec
