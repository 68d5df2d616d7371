/// The public functions, and every check of their arguments.
#include <algorithm>
#include <array>
#include <vector>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/scratch.h"
#include "core/tuning/advice.h"
#include "ec/choices.h"
#include "ec/dispatch.h"
#include "ec/table.h"
#include "griffin/ec.h"

namespace griffin::ec {
namespace {

using core::fail;

constexpr std::array kAllOperations{Operation::public_keys, Operation::multiply,
                                    Operation::tweak_add};

struct Operand {
  std::string_view name;
  ConstTensorView view;
  bool written = false;
};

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
  if (options.constant_time && worker.is_cuda()) {
    fail(operation, "constant_time runs on the CPU alone, but the {} {}",
         operands.is_cuda()        ? "operands are on"
         : options.devices.empty() ? "table is on"
                                   : "device is",
         to_string(worker));
  }
  if (worker.is_cuda()) core::require_gpu(operation, worker);
}

/// The devices that compute.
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

void check_memory(std::string_view operation, std::vector<Operand> operands,
                  const Workspace& workspace) {
  for (const Operand& operand : operands) {
    core::check_view(operation, operand.name, operand.view);
    core::check_dtype(operation, operand.name, operand.view, DType::uint8);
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

Format format_of(std::string_view operation, const ConstTensorView& points) {
  const int rank = points.shape.rank();
  for (const Format format : {Format::compressed, Format::uncompressed, Format::xonly}) {
    if ((rank == 1 || rank == 2) && points.shape[-1] == point_size(format)) return format;
  }
  fail(operation,
       "points has shape {}, but must have [rows, width] or [width], with a width of 33, "
       "65 or 32",
       to_string(points.shape));
}

Column to_column(std::string_view operation, std::string_view name, const ConstTensorView& view,
                 std::int64_t rows, std::int64_t width) {
  const bool shared = view.shape.rank() == 1;
  core::check_shape(operation, name, view, shared ? Dims{width} : Dims{rows, width});
  return {static_cast<const std::uint8_t*>(view.data), shared ? 0 : width};
}

/// `points` is null for public_keys.
Job make_job(Operation which, const ConstTensorView* points, const ConstTensorView& scalars,
             const TensorView& out, const TensorView& status, Format out_format) {
  const std::string_view operation = name_of(which);
  Job job{.operation = which,
          .out_format = out_format,
          .out = static_cast<std::uint8_t*>(out.data),
          .status = static_cast<Status*>(status.data)};
  if (scalars.shape.rank() != 2 && (points == nullptr || scalars.shape.rank() != 1)) {
    fail(operation, "scalars has shape {}, but must have [rows, 32]{}", to_string(scalars.shape),
         points == nullptr ? "" : " or [32]");
  }
  if (points != nullptr) job.point_format = format_of(operation, *points);

  job.rows = points != nullptr && points->shape.rank() == 2 ? points->shape[0]
             : scalars.shape.rank() == 2                    ? scalars.shape[0]
                                                            : status.numel();
  if (points != nullptr) {
    job.points = to_column(operation, "points", *points, job.rows, point_size(job.point_format));
  }
  job.scalars = to_column(operation, "scalars", scalars, job.rows, kScalarSize);
  core::check_shape(operation, "out", out, {job.rows, point_size(out_format)});
  core::check_shape(operation, "status", status, {job.rows});
  return job;
}

void call(Operation which, const ConstTensorView* points, const ConstTensorView& scalars,
          const TensorView& out, const TensorView& status, const Options& options,
          const Workspace& workspace, StreamView stream) {
  const std::string_view operation = name_of(which);
  std::vector<Operand> operands{{"scalars", scalars}, {"out", out, true}, {"status", status, true}};
  if (points != nullptr) operands.insert(operands.begin(), {"points", *points});
  check_memory(operation, std::move(operands), workspace);
  const std::vector<Device> workers = choose_workers(operation, scalars.device, options);
  const Job job = make_job(which, points, scalars, out, status, options.format);
  if (workers.size() > 1 && (workspace.data != nullptr || stream.handle() != nullptr)) {
    fail(operation, "a {} belongs to one device, but the call runs on {}",
         workspace.data != nullptr ? "workspace" : "stream", list_of(workers));
  }
  if (job.rows == 0) return;
  if (workers.size() == 1 && workers.front() != scalars.device &&
      core::gpu::is_capturing(operation, workers.front(), stream)) {
    fail(operation, "a call on host operands waits for the GPU, so a graph cannot capture it");
  }
  dispatch(job, scalars.device, workers, options, workspace, stream);
}

}  // namespace

std::string to_string(Status status) {
  switch (status) {
    case Status::ok:
      return "ok";
    case Status::invalid_scalar:
      return "the scalar is out of range";
    case Status::invalid_point:
      return "the point is not a valid encoding of a point on the curve";
    case Status::infinity:
      return "the result is the point at infinity";
  }
  return fmt::format("unknown status {}", static_cast<int>(status));
}

void public_keys(const ConstTensorView& scalars, const TensorView& out, const TensorView& status,
                 const Options& options, const Workspace& workspace, StreamView stream) {
  call(Operation::public_keys, nullptr, scalars, out, status, options, workspace, stream);
}

void multiply(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
              const TensorView& status, const Options& options, const Workspace& workspace,
              StreamView stream) {
  call(Operation::multiply, &points, scalars, out, status, options, workspace, stream);
}

void tweak_add(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
               const TensorView& status, const Options& options, const Workspace& workspace,
               StreamView stream) {
  call(Operation::tweak_add, &points, scalars, out, status, options, workspace, stream);
}

std::int64_t workspace_size(std::int64_t rows, Device device, const Options& options) {
  constexpr std::string_view kOperation = "workspace_size";
  if (rows < 0) fail(kOperation, "rows is {}, which is negative", rows);
  const std::vector<Device> workers = choose_workers(kOperation, device, options);
  if (rows == 0 || options.constant_time || workers.size() > 1) return 0;
  const Device compute = workers.front();

  std::int64_t cap = options.table_options.max_memory;
  if (cap == 0 && options.table != nullptr) cap = detail::Table::of(*options.table).max_memory;
  if (cap == 0) cap = kUnlimited;
  if (options.table != nullptr) cap -= detail::Table::of(*options.table).on(compute).memory.size();
  std::int64_t size = 0;
  for (const Operation operation : kAllOperations) {
    const auto [least, best] = scratch_need(operation, rows, compute, device.is_cpu());
    size = std::max(size, std::clamp(cap, least, best));
  }
  return core::round_up(size, core::kBufferAlignment);
}

std::vector<TuningAdvice> tuning_advice(std::string_view operation, std::int64_t rows,
                                        Device device, const Options& options) {
  constexpr std::string_view kOperation = "tuning_advice";
  const auto* const which = std::ranges::find(kAllOperations, operation, name_of);
  if (which == kAllOperations.end()) {
    fail(kOperation, "operation is '{}', but must be public_keys, multiply or tweak_add",
         operation);
  }
  if (rows < 0) fail(kOperation, "rows is {}, which is negative", rows);
  const std::vector<Device> workers = choose_workers(kOperation, device, options);
  if (workers.size() > 1) {
    fail(kOperation, "the call runs on {} devices, but advice is for one", workers.size());
  }
  if (rows == 0 || options.constant_time) return {};
  std::vector<TuningAdvice> advice;
  for (const tuning::Choice& choice : choices_for(*which, rows, {device, workers[0]}, options)) {
    advice.push_back(tuning::explain(workers[0], choice));
  }
  return advice;
}

}  // namespace griffin::ec
