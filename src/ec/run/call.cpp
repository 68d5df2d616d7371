#include "ec/run/call.h"

#include <algorithm>
#include <utility>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/stopwatch.h"
#include "ec/run/engine.h"
#include "ec/run/shapes.h"
#include "ec/run/workers.h"

namespace griffin::ec {
namespace {

using core::fail;

using Type = ColumnSpec::Type;
using Role = ColumnSpec::Role;
using Views = std::vector<std::optional<ConstTensorView>>;

struct Operand {
  std::string_view name;
  ConstTensorView view;
  bool written = false;
  DType dtype = DType::uint8;  ///< What it must be.
};

DType dtype_for(const ColumnSpec& spec, const ConstTensorView& view) {
  if (spec.type == Type::integer && view.dtype == DType::int32) return DType::int32;
  return spec.type == Type::integer || spec.type == Type::offsets ? DType::int64 : DType::uint8;
}

void check_options(std::string_view operation, const Options& options) {
  if (options.format > Format::xonly) {
    fail(operation, "format is {}, which is no Format", static_cast<int>(options.format));
  }
  if (options.verify > Verify::all) {
    fail(operation, "verify is {}, which is no Verify", static_cast<int>(options.verify));
  }
  check_table_options(operation, options.table_options);
  const int window = options.table_options.window;
  if (options.table != nullptr && window != 0 &&
      WindowLayout(window).width(0) != options.table->window()) {
    fail(operation, "window is {}, but the table has window {}", window, options.table->window());
  }
}

std::string list_of(const std::vector<Device>& devices) {
  std::string names;
  for (const Device device : devices)
    names.append(names.empty() ? "" : ",").append(to_string(device));
  return names;
}

void check_worker(std::string_view operation, Device worker, Device operands,
                  const Options& options) {
  if (operands.is_cuda() && worker != operands) {
    fail(operation, "devices lists {}, but the operands are on {}", to_string(worker),
         to_string(operands));
  }
  if (options.table != nullptr) {
    const std::vector<Device>& holders = options.table->devices();
    if (std::find(holders.begin(), holders.end(), worker) == holders.end()) {
      fail(operation, "the table is on {}, but the call runs on {}", list_of(holders),
           to_string(worker));
    }
  }
  if (worker.is_cuda()) core::require_gpu(operation, worker);
}

void check_memory(const Operation& which, const Views& views, const Workspace& workspace) {
  const std::string_view operation = which.name;
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const ColumnSpec& spec = which.columns[i];
    if (!views[i]) continue;
    operands.push_back(
        {spec.name, *views[i], spec.role == Role::output, dtype_for(spec, *views[i])});
  }
  for (const Operand& operand : operands) {
    core::check_view(operation, operand.name, operand.view);
    core::check_dtype(operation, operand.name, operand.view, operand.dtype);
    core::check_contiguous(operation, operand.name, operand.view);
    core::check_same_device(operation, operand.name, operand.view, operands[0].name,
                            operands[0].view.device);
  }
  if (workspace.data != nullptr && workspace.size > 0) {
    operands.push_back(
        {"workspace", {workspace.data, DType::uint8, {workspace.size}, workspace.device}, true});
  }
  // Inputs come first, so each written operand is compared with all before it.
  for (auto later = operands.begin(); later != operands.end(); ++later) {
    for (auto earlier = operands.begin(); later->written && earlier != later; ++earlier) {
      core::check_disjoint(operation, later->name, later->view, earlier->name, earlier->view);
    }
  }
}

}  // namespace

void refuse_xonly(std::string_view operation, std::string_view name,
                  const ConstTensorView& points) {
  if (points.shape.rank() > 0 && points.shape[-1] == point_size(Format::xonly)) {
    fail(operation, "{} has 32 bytes a value, but must be public keys of 33 or 65", name);
  }
}

std::vector<Device> choose_workers(std::string_view operation, Device operands,
                                   const Options& options) {
  check_options(operation, options);
  std::vector<Device> workers = options.devices;
  if (workers.empty()) {
    const bool by_table = operands.is_cpu() && options.table != nullptr;
    workers = by_table ? options.table->devices() : std::vector{operands};
  }
  if (operands.is_cuda() && workers.size() > 1) {
    fail(operation, "several devices need operands on the host, but they are on {}",
         to_string(operands));
  }
  if (options.verify == Verify::all && operands.is_cuda()) {
    fail(operation, "Verify::all needs operands on the host, but they are on {}",
         to_string(operands));
  }
  for (const Device worker : workers) check_worker(operation, worker, operands, options);
  return workers;
}

void call(const Operation& operation, const Views& operands, const Options& options,
          const Workspace& workspace, StreamView stream) {
  check_memory(operation, operands, workspace);
  const Device home = operands.front()->device;
  const std::vector<Device> workers = choose_workers(operation.name, home, options);
  const core::Columns columns = make_columns(operation, operands, options.format);
  if (workers.size() > 1 && (workspace.data != nullptr || stream.handle() != nullptr)) {
    fail(operation.name, "a {} belongs to one device, but the call runs on {}",
         workspace.data != nullptr ? "workspace" : "stream", list_of(workers));
  }
  if (columns.rows == 0) return;

  Stats unwanted;
  Stats& stats = options.stats != nullptr && home.is_cpu() ? *options.stats : unwanted;
  const core::Stopwatch total(stats.total);
  if (workers.size() > 1) return run_on_workers(operation, columns, workers, options, stats);
  const Route route{&operation, home, workers.front(), timing_of(operation, options), &columns};
  if (route.is_pipelined() && core::gpu::is_capturing(operation.name, route.compute, stream)) {
    fail(operation.name, "a call on host operands waits for the GPU, so a graph cannot capture it");
  }
  Engine(route, columns, columns.rows, options, workspace, stream, stats).run({0, columns.rows});
}

}  // namespace griffin::ec
