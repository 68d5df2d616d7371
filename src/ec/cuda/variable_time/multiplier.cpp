#include "ec/cuda/variable_time/multiplier.h"

#include <algorithm>
#include <limits>

#include "core/gpu.h"
#include "ec/cuda/decode.h"
#include "ec/cuda/groups.h"
#include "ec/cuda/variable_time/kernels.h"

namespace griffin::ec::cuda::variable_time {
namespace {

Footprint footprint_of(Form form, SignedWindows windows) {
  if (form == Form::variable_base) {
    return {.slot_elements = kVariableBaseSlotElements,
            .thread_elements = elements_for_multiples(windows),
            .points = true};
  }
  return {.slot_elements = kFixedBaseSlotElements, .points = form == Form::fixed_base_add};
}

int processors_of(Device device) { return core::require_gpu("ec", device).processors; }

SignedWindows tuned_windows(const tuning::Values& tuned) {
  // Scratch is sized for kPointWindows, so no tuned window may be wider.
  static_assert(knob::kPointWindow.most == kPointWindows.window);
  return {kPointWindows.glv, tuned.value_or(knob::kPointWindow, kPointWindows.window)};
}

ScratchNeed passes_scratch_need(Form form, std::int64_t rows, Device device,
                                const tuning::Values& tuned) {
  const Footprint footprint = footprint_of(form, kPointWindows);
  const auto size_within = [&](std::int64_t budget, const tuning::Values& values) {
    const Shape shape = choose_shape(footprint, rows, processors_of(device), budget, values);
    return lay_out_scratch(footprint, shape).size;
  };
  const std::int64_t least = size_within(0, {});
  return {least, std::max(least, size_within(std::numeric_limits<std::int64_t>::max(), tuned))};
}

void queue_passes(const Multiplication& job, const Context& context) {
  // The window is tuned with a scalar a row. A shared one is a wNAF, with other costs.
  run_with_windows(job, context,
                   job.scalars.is_shared() ? kPointWindows : tuned_windows(context.tuned));
}

tuning::Values passes_settings(Form form, std::int64_t rows, Device device, std::int64_t scratch,
                               const tuning::Values& tuned) {
  const SignedWindows windows = tuned_windows(tuned);
  const int processors = processors_of(device);
  const Shape shape = choose_shape(footprint_of(form, windows), rows, processors, scratch, tuned);
  return {{knob::kPointWindow, form == Form::variable_base ? windows.window : 0},
          {knob::kBlockThreads, shape.threads},
          {knob::kBlocksPerProcessor, static_cast<int>(core::ceil_div(shape.blocks, processors))},
          {knob::kRowsPerThread, shape.depth}};
}

}  // namespace

constinit const Multiplier kMultiplier{.reads_table = true,
                                       .scratch_need = passes_scratch_need,
                                       .run = queue_passes,
                                       .sum = launch_sums,
                                       .match = launch_matching,
                                       .settings = passes_settings};

void run_with_windows(const Multiplication& job, const Context& context, SignedWindows windows) {
  const Footprint footprint = footprint_of(job.form, windows);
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
    if (footprint.points && (first == 0 || !job.points.is_shared())) {
      launch_decode(pass.job, pass.points, context);
    }
    if (job.form == Form::variable_base) {
      launch_variable_base(pass, windows, context);
    } else {
      launch_fixed_base(pass, context);
    }
    launch_slow_rows(pass, context);
  }
}

}  // namespace griffin::ec::cuda::variable_time
