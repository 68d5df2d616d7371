#include "ec/dispatch.h"

#include <algorithm>
#include <optional>

#include "core/gpu.h"
#include "core/log.h"
#include "core/scratch.h"
#include "core/stopwatch.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/reference.h"
#include "ec/table.h"

namespace griffin::ec {
namespace {

using core::Stopwatch;

/// Rows that the CPU computes before it verifies some of them.
constexpr std::int64_t kCpuChunkRows = 1 << 20;

Request make_request(const Job& job, Placement placement, const Options& options,
                     const Workspace& workspace) {
  Request request{.operation = name_of(job.operation),
                  .device = placement.compute,
                  .rows = job.rows,
                  .options = options.table_options,
                  .scratch = scratch_need(job.operation, job.rows, placement.compute,
                                          placement.operands.is_cpu())};
  if (workspace.data != nullptr) {
    request.scratch.best = std::clamp(workspace.size, request.scratch.least, request.scratch.best);
  }
  if (job.operation == Operation::multiply) {
    request.given_table = 0;
  } else if (options.table != nullptr) {
    request.given_table = options.table->size();
    const std::int64_t table_cap = detail::Table::of(*options.table).max_memory;
    if (request.options.max_memory == 0) request.options.max_memory = table_cap;
  }
  return request;
}

/// The table and scratch of one call. On a GPU both come and go in stream order.
class CallMemory {
 public:
  CallMemory(const Request& request, const Workspace& workspace, StreamView stream)
      : operation_(request.operation), device_(request.device), stream_(stream) {
    // The caller's workspace is right or wrong: no smaller plan would mend it.
    const bool borrows = workspace.data == nullptr;
    plan_ = allocate_plan(request, [&](const Plan& plan) {
      table_.emplace(operation_, is_resident(plan) ? 0 : plan.table_size(), device_, Workspace{},
                     stream);
      if (borrows) scratch_.emplace(operation_, plan.scratch, device_, Workspace{}, stream);
    });
    if (!borrows) scratch_.emplace(operation_, plan_.scratch, device_, workspace, stream);
  }

  [[nodiscard]] Workspace scratch() const { return {scratch_->data(), plan_.scratch, device_}; }

  /// Builds the planned table, if there is one.
  [[nodiscard]] TableView prepare_table(const KeyTable* given) const {
    if (is_resident(plan_)) return resident_table();
    if (plan_.window != 0) {
      return build_table(operation_, plan_.window, table_->data(), device_, stream_);
    }
    return given != nullptr ? detail::Table::of(*given).view()
                            : TableView{nullptr, WindowLayout(kNarrowestWindow)};
  }

 private:
  [[nodiscard]] bool is_resident(const Plan& plan) const {
    return device_.is_cpu() && plan.window == kResidentWindow;
  }

  std::string_view operation_;
  Device device_;
  StreamView stream_;
  Plan plan_;
  std::optional<core::Scratch> table_;
  std::optional<core::Scratch> scratch_;
};

void run_variable_time(const Job& job, Placement placement, const Options& options,
                       const Workspace& workspace, StreamView stream, Stats& stats) {
  std::optional<Stopwatch> table_watch(stats.table);
  const CallMemory memory(make_request(job, placement, options, workspace), workspace, stream);
  const TableView table = memory.prepare_table(options.table);
  // A GPU builds the table in stream order, so only timing it needs this wait.
  if (options.stats != nullptr && placement.operands.is_cpu()) {
    synchronize(placement.compute, stream);
  }
  table_watch.reset();

  core::log_debug(name_of(job.operation), "{} rows on {}, computed on {}: {}, {} bytes of scratch",
                  job.rows, to_string(placement.operands), to_string(placement.compute),
                  job.operation == Operation::multiply
                      ? "no table"
                      : fmt::format("window {}", table.layout.width(0)),
                  memory.scratch().size);

  const auto verify = [&](core::Range chunk) {
    const Stopwatch watch(stats.verify);
    stats.verified_rows += reference::verify(job, chunk, options.verify);
  };
  if (placement.compute.is_cpu()) {
    for (std::int64_t first = 0; first < job.rows; first += kCpuChunkRows) {
      const core::Range chunk{first, std::min(job.rows, first + kCpuChunkRows)};
      {
        const Stopwatch watch(stats.compute);
        cpu::run(job.slice(chunk), table, memory.scratch());
      }
      verify(chunk);
    }
  } else if constexpr (core::kCudaBuilt) {
    if (placement.operands.is_cpu()) {
      cuda::run_from_host(job, table, memory.scratch(), stream, verify, stats);
    } else {
      cuda::run(job, table, memory.scratch(), stream);
    }
  }
}

}  // namespace

void dispatch(const Job& job, Placement placement, const Options& options,
              const Workspace& workspace, StreamView stream) {
  Stats unwanted;
  Stats& stats =
      options.stats != nullptr && placement.operands.is_cpu() ? *options.stats : unwanted;
  const Stopwatch total(stats.total);
  if (options.constant_time) {
    core::log_debug(name_of(job.operation), "{} rows by libsecp256k1, in constant time", job.rows);
    const Stopwatch watch(stats.compute);
    reference::run(job);
  } else {
    run_variable_time(job, placement, options, workspace, stream, stats);
  }
}

}  // namespace griffin::ec
