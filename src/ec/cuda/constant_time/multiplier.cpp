#include "ec/cuda/constant_time/multiplier.h"

#include <limits>
#include <map>
#include <mutex>

#include "core/cuda/lasting_memory.h"
#include "core/gpu.h"
#include "ec/cuda/backend.h"
#include "ec/cuda/constant_time/passes.h"
#include "ec/cuda/decode.h"
#include "ec/cuda/groups.h"
#include "ec/math/field32.h"

namespace griffin::ec::cuda::constant_time {
namespace {

/// Returns the entries as `launch_fixed_base` wants them, once they are built.
void* make_table(std::string_view operation, const WindowLayout& layout, Device device) {
  constexpr std::int64_t kEntryBytes = sizeof(TableEntry);
  auto* const entries = static_cast<TableEntry*>(
      core::gpu::allocate(operation, device, table_bytes(layout) + kEntryBytes));
  try {
    const Stream stream(device);
    build_table(operation, layout, entries, device, stream);
    TableEntry* const end = entries + layout.entries();
    TableEntry last{};
    core::gpu::copy(operation, device, end - 1, &last, kEntryBytes, stream);
    stream.synchronize();
    const TableEntry doubled =
        to_entry(to_affine_variable_time(twice(to_jacobian(to_point<VariableTimeField32>(last)))));
    core::gpu::copy(operation, device, &doubled, end, kEntryBytes, stream);
    stream.synchronize();
  } catch (...) {
    core::gpu::release(device, entries);
    throw;
  }
  return entries;
}

/// Each GPU gets its table on first use, and keeps it: 2.4 MB at most.
TableView resident_table(std::string_view operation, const core::GpuInfo& gpu) {
  static std::mutex mutex;
  static std::map<int, core::cuda::LastingMemory> tables;
  const WindowLayout layout = fixed_base_layout(gpu.shared_memory_per_block);
  const std::lock_guard lock(mutex);
  core::cuda::LastingMemory& table = tables[gpu.device.index()];
  if (!table.exists(operation)) {
    core::gpu::outside_capture(operation, gpu.device, [&] {
      table = core::cuda::LastingMemory(operation, make_table(operation, layout, gpu.device));
    });
  }
  return {static_cast<const TableEntry*>(table.data()), layout};
}

ScratchNeed scratch_need(Form form, std::int64_t rows, Device device,
                         const tuning::Values& /*tuned*/) {
  const int processors = core::require_gpu("ec", device).processors;
  const auto size_within = [&](std::int64_t budget) {
    return pass_rows(form, rows, processors, budget) * row_bytes(form);
  };
  // The least gives each of a multiprocessor's four schedulers a warp.
  return {size_within(std::int64_t{processors} * 4 * kWarpSize * row_bytes(form)),
          size_within(std::numeric_limits<std::int64_t>::max())};
}

void queue_passes(const Multiplication& job, const Context& context) {
  const core::GpuInfo& gpu = core::require_gpu(context.operation, context.device());
  const std::int64_t length = pass_rows(job.form, job.rows, gpu.processors, context.scratch.size);
  auto* const elements = static_cast<std::byte*>(context.scratch.data);
  auto* const points =
      reinterpret_cast<TableEntry*>(elements + length * row_bytes(Form::fixed_base));
  const TableView table =
      job.form == Form::variable_base ? kNoTable : resident_table(context.operation, gpu);

  for (std::int64_t first = 0; first < job.rows; first += length) {
    const Pass pass{.job = job.slice({first, std::min(job.rows, first + length)}),
                    .points = points,
                    .elements = elements,
                    .processors = gpu.processors,
                    .shared_memory = gpu.shared_memory_per_block};
    if (job.form != Form::fixed_base && (first == 0 || !job.points.is_shared())) {
      launch_decode(pass.job, points, context);
    }
    if (job.form == Form::variable_base) {
      launch_variable_base(pass, context);
    } else {
      launch_fixed_base(pass, table, context);
    }
    launch_normalize(pass, context);
  }
}

}  // namespace

constinit const Multiplier kMultiplier{.scratch_need = scratch_need,
                                       .run = queue_passes,
                                       .sum = launch_sums,
                                       .match = launch_matching};

}  // namespace griffin::ec::cuda::constant_time
