#include "ec/cuda/backend.h"

#include <algorithm>
#include <limits>

#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "ec/cuda/kernels.h"

namespace griffin::ec::cuda {
namespace {

Footprint footprint_of(Form form, Ladder ladder) {
  if (form == Form::variable_base) {
    return {.slot_elements = kVariableBaseSlotElements,
            .thread_elements = elements_for_multiples(ladder),
            .points = true};
  }
  return {.slot_elements = kFixedBaseSlotElements, .points = form == Form::fixed_base_add};
}

int processors_of(Device device) { return core::require_gpu("ec", device).processors; }

Ladder tuned_ladder(const tuning::Values& tuned) {
  // Scratch is sized for kLadder, so no tuned window may be wider.
  static_assert(knob::kPointWindow.most == kLadder.window);
  return {kLadder.glv, tuned.value_or(knob::kPointWindow, kLadder.window)};
}

ScratchNeed passes_scratch_need(Form form, std::int64_t rows, Device device,
                                const tuning::Values& tuned) {
  const Footprint footprint = footprint_of(form, kLadder);
  const auto size_within = [&](std::int64_t budget, const tuning::Values& values) {
    const Shape shape = choose_shape(footprint, rows, processors_of(device), budget, values);
    return lay_out_scratch(footprint, shape).size;
  };
  const std::int64_t least = size_within(0, {});
  return {least, std::max(least, size_within(std::numeric_limits<std::int64_t>::max(), tuned))};
}

void queue_variable_time(const Multiplication& job, const Context& context) {
  // The window is tuned with a scalar a row. A shared one is a wNAF, with other costs.
  run_with_ladder(job, context, job.scalars.is_shared() ? kLadder : tuned_ladder(context.tuned));
}

tuning::Values passes_settings(Form form, std::int64_t rows, Device device, std::int64_t scratch,
                               const tuning::Values& tuned) {
  const Ladder ladder = tuned_ladder(tuned);
  const int processors = processors_of(device);
  const Shape shape = choose_shape(footprint_of(form, ladder), rows, processors, scratch, tuned);
  return {{knob::kPointWindow, form == Form::variable_base ? ladder.window : 0},
          {knob::kBlockThreads, shape.threads},
          {knob::kBlocksPerProcessor, static_cast<int>(core::ceil_div(shape.blocks, processors))},
          {knob::kRowsPerThread, shape.depth}};
}

constexpr Multiplier kVariableTime{.reads_table = true,
                                   .scratch_need = passes_scratch_need,
                                   .run = queue_variable_time,
                                   .settings = passes_settings};

}  // namespace

const Multiplier& multiplier(Timing timing) {
  if (timing == Timing::constant) {
    core::fail(ErrorCode::unsupported, "ec", "constant_time runs on the CPU alone");
  }
  return kVariableTime;
}

void queue_and_wipe(std::string_view operation, const Workspace& scratch, StreamView stream,
                    const std::function<void()>& queue) {
  const core::cuda::DeviceScope scope(operation, scratch.device);
  const auto queue_wipe = [&] {
    return scratch.size == 0
               ? cudaSuccess
               : cudaMemsetAsync(scratch.data, 0, scratch.size, core::cuda::native(stream));
  };
  try {
    queue();
  } catch (...) {
    core::cuda::warn_on_failure("cudaMemsetAsync", queue_wipe());
    throw;
  }
  core::cuda::check(operation, "cudaMemsetAsync", queue_wipe());
}

void run_with_ladder(const Multiplication& job, const Context& context, Ladder ladder) {
  const Footprint footprint = footprint_of(job.form, ladder);
  const Shape shape = choose_shape(footprint, job.rows, processors_of(context.device()),
                                   context.scratch.size, context.tuned);
  const ScratchLayout layout = lay_out_scratch(footprint, shape);
  auto* const memory = static_cast<std::byte*>(context.scratch.data);

  for (std::int64_t first = 0; first < job.rows; first += shape.pass_rows) {
    const Pass pass{.job = job.slice({first, std::min(job.rows, first + shape.pass_rows)}),
                    .table = context.table,
                    .shape = shape,
                    .has_slow_rows = reinterpret_cast<bool*>(memory),
                    .points = reinterpret_cast<TableEntry*>(memory + layout.points),
                    .slots = memory + layout.slots,
                    .thread_elements = memory + layout.thread_elements};
    if (footprint.points && (first == 0 || !job.points.is_shared())) launch_decode(pass, context);
    if (job.form == Form::variable_base) {
      launch_variable_base(pass, ladder, context);
    } else {
      launch_fixed_base(pass, context);
    }
    launch_slow_rows(pass, context);
  }
}

}  // namespace griffin::ec::cuda
