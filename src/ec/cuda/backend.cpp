#include "ec/cuda/backend.h"

#include <algorithm>
#include <limits>

#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/tuning/store.h"
#include "ec/cuda/kernels.h"
#include "ec/cuda/passes.h"
#include "ec/tuning_case.h"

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

Ladder tuned_ladder(const tuning::Values& tuned) {
  // So scratch that is sized for kLadder serves any.
  static_assert(knob::kPointWindow.most == kLadder.window);
  return {kLadder.glv, tuned.value_or(knob::kPointWindow, kLadder.window)};
}

void queue_with_ladder(const Job& job, const TableView& table, Ladder ladder,
                       const tuning::Values& tuned, const Workspace& scratch, StreamView stream) {
  const Footprint footprint = footprint_of(job.operation, ladder);
  const Shape shape = choose_shape(
      footprint, job.rows, processors_of(job.operation, scratch.device), scratch.size, tuned);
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
  const auto size_within = [&](std::int64_t budget, const tuning::Values& tuned) {
    const Shape shape =
        choose_shape(footprint, rows, processors_of(operation, device), budget, tuned);
    return lay_out_scratch(footprint, shape).size;
  };
  const std::int64_t least = size_within(0, {});
  const std::int64_t best = size_within(std::numeric_limits<std::int64_t>::max(),
                                        tuning::look_up(device, case_of(operation, rows)));
  return {least, std::max(least, best)};
}

void queue_passes(const Job& job, const TableView& table, const Workspace& scratch,
                  StreamView stream) {
  const tuning::Values& tuned = tuning::look_up(scratch.device, case_of(job.operation, job.rows));
  // The window is tuned with a scalar a row. A shared one takes other steps.
  const Ladder ladder = job.scalars.is_shared() ? kLadder : tuned_ladder(tuned);
  queue_with_ladder(job, table, ladder, tuned, scratch, stream);
}

tuning::Choice kernel_choice(Operation operation, std::int64_t rows, Device device,
                             std::int64_t scratch) {
  const tuning::Values& tuned = tuning::look_up(device, case_of(operation, rows));
  const Ladder ladder = tuned_ladder(tuned);
  const int processors = processors_of(operation, device);
  const Shape shape =
      choose_shape(footprint_of(operation, ladder), rows, processors, scratch, tuned);
  return {case_of(operation, rows),
          {{knob::kPointWindow, operation == Operation::multiply ? ladder.window : 0},
           {knob::kBlockThreads, shape.threads},
           {knob::kBlocksPerProcessor, static_cast<int>(core::ceil_div(shape.blocks, processors))},
           {knob::kRowsPerThread, shape.depth}}};
}

void run(const Job& job, const TableView& table, const Workspace& scratch, StreamView stream) {
  const core::cuda::DeviceScope scope(name_of(job.operation), scratch.device);
  queue_passes(job, table, scratch, stream);
  queue_wipe(name_of(job.operation), scratch, stream);
}

void run_with_ladder(const Job& job, Ladder ladder, const Workspace& scratch, StreamView stream) {
  const core::cuda::DeviceScope scope(name_of(job.operation), scratch.device);
  queue_with_ladder(job, {nullptr, WindowLayout(kNarrowestWindow)}, ladder, {}, scratch, stream);
  queue_wipe(name_of(job.operation), scratch, stream);
}

}  // namespace griffin::ec::cuda
