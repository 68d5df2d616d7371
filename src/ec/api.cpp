/// The public functions.
#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "core/scratch.h"
#include "core/tuning/advice.h"
#include "ec/ops/operations.h"
#include "ec/run/call.h"
#include "ec/run/choices.h"
#include "ec/run/chunks.h"
#include "ec/run/key_table.h"
#include "griffin/ec.h"
#include "griffin/tuning.h"

namespace griffin::ec {
namespace {

/// As in "a, b or c".
std::string operation_names() {
  std::string names;
  for (const Operation* operation : kOperations) {
    const char* const joint = operation == kOperations.back() ? " or " : ", ";
    names.append(names.empty() ? "" : joint).append(operation->name);
  }
  return names;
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
  call(kPublicKeys, {scalars, out, status}, options, workspace, stream);
}

void multiply(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
              const TensorView& status, const Options& options, const Workspace& workspace,
              StreamView stream) {
  call(kMultiply, {points, scalars, out, status}, options, workspace, stream);
}

void tweak_add(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
               const TensorView& status, const Options& options, const Workspace& workspace,
               StreamView stream) {
  call(kTweakAdd, {points, scalars, out, status}, options, workspace, stream);
}

std::int64_t workspace_size(std::int64_t rows, Device device, const Options& options) {
  constexpr std::string_view kOperation = "workspace_size";
  if (rows < 0) core::fail(kOperation, "rows is {}, which is negative", rows);
  const std::vector<Device> workers = choose_workers(kOperation, device, options);
  if (rows == 0 || workers.size() > 1) return 0;
  const Device compute = workers.front();

  std::int64_t cap = options.table_options.max_memory;
  if (cap == 0 && options.table != nullptr) cap = detail::Table::of(*options.table).max_memory;
  if (cap == 0) cap = kUnlimited;
  const std::int64_t table =
      options.table != nullptr ? detail::Table::of(*options.table).on(compute).size() : 0;
  std::int64_t size = 0;
  for (const Operation* operation : kOperations) {
    for (const Timing timing : {Timing::constant, Timing::variable}) {
      const auto [least, best] = scratch_need({operation, device, compute, timing}, rows);
      size = std::max(size, std::clamp(cap - table, least, best));
    }
  }
  return core::round_up(size, core::kBufferAlignment);
}

std::vector<TuningAdvice> tuning_advice(std::string_view operation, std::int64_t rows,
                                        Device device, const Options& options) {
  constexpr std::string_view kOperation = "tuning_advice";
  const Operation* const which = find_operation(operation);
  if (which == nullptr) {
    core::fail(kOperation, "operation is '{}', but must be {}", operation, operation_names());
  }
  if (rows < 0) core::fail(kOperation, "rows is {}, which is negative", rows);
  const std::vector<Device> workers = choose_workers(kOperation, device, options);
  if (workers.size() > 1) {
    core::fail(kOperation, "the call runs on {} devices, but advice is for one", workers.size());
  }
  if (rows == 0) return {};
  std::vector<TuningAdvice> advice;
  for (const tuning::Choice& choice :
       choices_for({which, device, workers[0], Timing::variable}, rows, options)) {
    advice.push_back(tuning::explain(workers[0], choice));
  }
  return advice;
}

}  // namespace griffin::ec
