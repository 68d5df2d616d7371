#include "ec/engine.h"

#include <algorithm>

#include "core/gpu.h"
#include "core/log.h"
#include "core/stopwatch.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/reference.h"
#include "ec/table.h"

namespace griffin::ec {

using core::Stopwatch;

Request make_request(const Job& job, std::int64_t expected_rows, Placement placement,
                     const Options& options, const Workspace& workspace) {
  const Operation operation = job.operation;
  Request request{
      .operation = name_of(operation),
      .device = placement.compute,
      .rows = expected_rows,
      .options = options.table_options,
      .scratch = scratch_need(operation, job.rows, placement.compute, placement.operands.is_cpu())};
  if (workspace.data != nullptr) {
    request.scratch.best = std::clamp(workspace.size, request.scratch.least, request.scratch.best);
  }
  if (operation == Operation::multiply) {
    request.given_table = 0;
  } else if (options.table != nullptr) {
    const detail::Table& table = detail::Table::of(*options.table);
    request.given_table = table.on(placement.compute).memory.size();
    if (request.options.max_memory == 0) request.options.max_memory = table.max_memory;
  }
  return request;
}

Engine::Engine(const Job& job, std::int64_t expected_rows, Placement placement,
               const Options& options, const Workspace& workspace, StreamView stream, Stats& stats)
    : job_(job), placement_(placement), verify_(options.verify), stream_(stream), stats_(stats) {
  const Stopwatch watch(stats.table);
  allocate(make_request(job, expected_rows, placement, options, workspace), workspace);
  table_ = prepare_table(options.table);
  // A GPU builds the table in stream order, so only timing it needs this wait.
  if (options.stats != nullptr && placement.operands.is_cpu()) {
    synchronize(placement.compute, stream);
  }
  core::log_debug(name_of(job.operation), "{} rows on {}, computed on {}: {}, {} bytes of scratch",
                  expected_rows, to_string(placement.operands), to_string(placement.compute),
                  job.operation == Operation::multiply
                      ? "no table"
                      : fmt::format("window {}", table_.layout.width(0)),
                  plan_.scratch);
}

void Engine::run(core::Range rows) {
  const Workspace scratch(scratch_->data(), plan_.scratch, placement_.compute);
  const auto verify = [&](core::Range chunk) {
    const Stopwatch watch(stats_.verify);
    stats_.verified_rows += reference::verify(job_, chunk, verify_);
  };
  if (placement_.compute.is_cpu()) {
    for (std::int64_t first = rows.begin; first < rows.end; first += cpu::kChunkRows) {
      const core::Range chunk{first, std::min(rows.end, first + cpu::kChunkRows)};
      {
        const Stopwatch watch(stats_.compute);
        cpu::run(job_.slice(chunk), table_, scratch);
      }
      verify(chunk);
    }
  } else if constexpr (core::kCudaBuilt) {
    if (placement_.operands.is_cuda()) return cuda::run(job_.slice(rows), table_, scratch, stream_);
    const auto verify_part = [&](core::Range part) {
      verify({rows.begin + part.begin, rows.begin + part.end});
    };
    cuda::run_from_host(job_.slice(rows), table_, scratch, stream_, verify_part, stats_);
  }
}

void Engine::allocate(const Request& request, const Workspace& workspace) {
  const std::string_view operation = request.operation;
  // The caller's workspace is right or wrong: no smaller plan would mend it.
  const bool borrows = workspace.data == nullptr;
  plan_ = allocate_plan(request, [&](const Plan& plan) {
    table_memory_.emplace(operation, is_resident(plan) ? 0 : plan.table_size(), request.device,
                          Workspace{}, stream_);
    if (borrows) scratch_.emplace(operation, plan.scratch, request.device, Workspace{}, stream_);
  });
  if (!borrows) scratch_.emplace(operation, plan_.scratch, request.device, workspace, stream_);
}

bool Engine::is_resident(const Plan& plan) const {
  return placement_.compute.is_cpu() && plan.window == kResidentWindow;
}

TableView Engine::prepare_table(const KeyTable* given) const {
  if (is_resident(plan_)) return resident_table();
  if (plan_.window != 0) {
    return build_table(name_of(job_.operation), plan_.window, table_memory_->data(),
                       placement_.compute, stream_);
  }
  return given != nullptr ? detail::Table::of(*given).on(placement_.compute).view() : table_;
}

}  // namespace griffin::ec
