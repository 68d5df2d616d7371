#include "ec/run/engine.h"

#include <algorithm>

#include "core/cuda/pipeline.h"
#include "core/gpu.h"
#include "core/log.h"
#include "core/stopwatch.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/run/chunks.h"
#include "ec/run/key_table.h"
#include "ec/run/table.h"
#include "ec/run/verify.h"

namespace griffin::ec {

using core::Stopwatch;

Request make_request(const Route& route, std::int64_t rows, std::int64_t expected_rows,
                     const Options& options, const Workspace& workspace) {
  Request request{.operation = route.operation->name,
                  .device = route.compute,
                  .rows = expected_rows,
                  .options = options.table_options,
                  .scratch = scratch_need(route, rows)};
  if (workspace.data != nullptr) {
    request.scratch.best = std::clamp(workspace.size, request.scratch.least, request.scratch.best);
  }
  if (!route.reads_table()) {
    request.given_table = 0;
  } else if (options.table != nullptr) {
    const detail::Table& table = detail::Table::of(*options.table);
    request.given_table = table.on(route.compute).size();
    if (request.options.max_memory == 0) request.options.max_memory = table.max_memory;
  }
  return request;
}

Engine::Engine(const Route& route, const core::Columns& columns, std::int64_t expected_rows,
               const Options& options, const Workspace& workspace, StreamView stream, Stats& stats)
    : route_(route), columns_(columns), verify_(options.verify), stream_(stream), stats_(stats) {
  const Stopwatch watch(stats.table);
  if (route.reads_table() && options.table != nullptr) {
    table_ = detail::Table::of(*options.table).on(route.compute).built();
  }
  allocate(make_request(route, columns.rows, expected_rows, options, workspace), workspace);
  if (plan_.window != 0) table_ = build_planned_table();
  // A GPU builds the table in stream order, so only timing it needs this wait.
  if (options.stats != nullptr && route.operands.is_cpu()) synchronize(route.compute, stream);
  core::log_debug(
      route.operation->name, "{} rows on {}, computed on {}: {}, {} bytes of scratch",
      expected_rows, to_string(route.operands), to_string(route.compute),
      table_.entries == nullptr ? "no table" : fmt::format("window {}", table_.layout.width(0)),
      plan_.scratch);
}

void Engine::run(core::Range rows) {
  const Workspace scratch(scratch_->data(), plan_.scratch, route_.compute);
  if (route_.compute.is_cpu()) return run_on_cpu(rows, scratch);
  run_on_gpu(rows, scratch);
}

void Engine::run_on_cpu(core::Range rows, const Workspace& scratch) {
  for (std::int64_t first = rows.begin; first < rows.end; first += kCpuChunkRows) {
    const core::Range chunk{first, std::min(rows.end, first + kCpuChunkRows)};
    {
      const Stopwatch watch(stats_.compute);
      run_steps(route_, columns_.slice(chunk), table_, scratch, {});
    }
    verify_chunk(chunk);
  }
}

void Engine::run_on_gpu([[maybe_unused]] core::Range rows,
                        [[maybe_unused]] const Workspace& scratch) {
  if constexpr (core::kCudaBuilt) {
    const std::string_view operation = route_.operation->name;
    const auto queue = [this](const core::Columns& on_gpu, const Workspace& memory) {
      run_steps(route_, on_gpu, table_, memory, stream_);
    };
    if (!route_.is_pipelined()) {
      return cuda::queue_and_wipe(operation, scratch, stream_,
                                  [&] { queue(columns_.slice(rows), scratch); });
    }
    const auto chunks_for = [&](bool pageable) {
      const Operands operands = pageable ? Operands::pageable : Operands::pinned;
      return choose_chunks(route_, rows.size(), operands, scratch.size);
    };
    const auto verify_part = [&](core::Range part) {
      verify_chunk({rows.begin + part.begin, rows.begin + part.end});
    };
    const core::cuda::PipelineTimes times = core::cuda::run_pipeline(
        {operation, columns_.slice(rows), scratch, stream_, chunks_for, queue, verify_part});
    stats_.prepare += times.staging;
    stats_.upload += times.upload;
    stats_.compute += times.compute;
    stats_.download += times.download;
  }
}

void Engine::verify_chunk(core::Range rows) {
  const Stopwatch watch(stats_.verify);
  stats_.verified_rows += verify(*route_.operation, columns_, rows, verify_);
  stats_.invalid_rows += count_invalid(*route_.operation, columns_, rows);
}

void Engine::allocate(const Request& request, const Workspace& workspace) {
  const std::string_view operation = request.operation;
  // A fault in the caller's workspace must not start the retries with smaller tables.
  const bool borrows = workspace.data == nullptr;
  plan_ = allocate_plan(request, [&](const Plan& plan) {
    table_memory_.emplace(operation, is_resident(plan) ? 0 : plan.table_size(), request.device,
                          Workspace{}, stream_);
    if (borrows) scratch_.emplace(operation, plan.scratch, request.device, Workspace{}, stream_);
  });
  if (!borrows) scratch_.emplace(operation, plan_.scratch, request.device, workspace, stream_);
}

bool Engine::is_resident(const Plan& plan) const {
  return route_.compute.is_cpu() && plan.window == kResidentWindow;
}

TableView Engine::build_planned_table() const {
  if (is_resident(plan_)) return cpu::resident_table<kResidentWindow>();
  return build_table(route_.operation->name, plan_.window, table_memory_->data(), route_.compute,
                     stream_);
}

}  // namespace griffin::ec
