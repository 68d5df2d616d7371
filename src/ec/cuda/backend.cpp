#include "ec/cuda/backend.h"

#include <algorithm>
#include <limits>

#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "ec/cuda/kernels.h"
#include "ec/cuda/passes.h"

namespace griffin::ec::cuda {
namespace {

Footprint footprint_of(Operation operation, Ladder ladder) {
  if (operation == Operation::multiply) {
    return {.slot_elements = kVariableBaseSlotElements,
            .thread_elements = elements_for_multiples(ladder),
            .points = true};
  }
  return {.slot_elements = kFixedBaseSlotElements, .points = operation == Operation::tweak_add};
}

int processors_of(Operation operation, Device device) {
  return core::require_gpu(name_of(operation), device).processors;
}

void queue_with_ladder(const Job& job, const TableView& table, Ladder ladder,
                       const Workspace& scratch, StreamView stream) {
  const Footprint footprint = footprint_of(job.operation, ladder);
  const Shape shape =
      choose_shape(footprint, job.rows, processors_of(job.operation, scratch.device), scratch.size);
  const ScratchLayout layout = lay_out_scratch(footprint, shape);
  auto* const memory = static_cast<std::byte*>(scratch.data);

  for (std::int64_t first = 0; first < job.rows; first += shape.pass_rows) {
    const Pass pass{.job = job.slice({first, std::min(job.rows, first + shape.pass_rows)}),
                    .table = table,
                    .shape = shape,
                    .has_slow_rows = reinterpret_cast<bool*>(memory),
                    .points = reinterpret_cast<TableEntry*>(memory + layout.points),
                    .slots = memory + layout.slots,
                    .thread_elements = memory + layout.thread_elements};
    if (footprint.points && (first == 0 || !job.points.is_shared())) launch_decode(pass, stream);
    if (job.operation == Operation::multiply) {
      launch_variable_base(pass, ladder, stream);
    } else {
      launch_fixed_base(pass, stream);
    }
    launch_slow_rows(pass, stream);
  }
}

void queue_wipe(std::string_view operation, const Workspace& scratch, StreamView stream) {
  GRIFFIN_CUDA_CHECK(operation,
                     cudaMemsetAsync(scratch.data, 0, scratch.size, core::cuda::native(stream)));
}

}  // namespace

ScratchNeed scratch_need(Operation operation, std::int64_t rows, Device device) {
  const Footprint footprint = footprint_of(operation, kLadder);
  const auto size_within = [&](std::int64_t budget) {
    const Shape shape = choose_shape(footprint, rows, processors_of(operation, device), budget);
    return lay_out_scratch(footprint, shape).size;
  };
  return {.least = size_within(0), .best = size_within(std::numeric_limits<std::int64_t>::max())};
}

void queue_passes(const Job& job, const TableView& table, const Workspace& scratch,
                  StreamView stream) {
  queue_with_ladder(job, table, kLadder, scratch, stream);
}

void run(const Job& job, const TableView& table, const Workspace& scratch, StreamView stream) {
  const core::cuda::DeviceScope scope(name_of(job.operation), scratch.device);
  queue_passes(job, table, scratch, stream);
  queue_wipe(name_of(job.operation), scratch, stream);
}

void run_with_ladder(const Job& job, Ladder ladder, const Workspace& scratch, StreamView stream) {
  const core::cuda::DeviceScope scope(name_of(job.operation), scratch.device);
  queue_with_ladder(job, {nullptr, WindowLayout(kNarrowestWindow)}, ladder, scratch, stream);
  queue_wipe(name_of(job.operation), scratch, stream);
}

}  // namespace griffin::ec::cuda
