#include "ec/table.h"

#include <algorithm>
#include <array>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/log.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "griffin/error.h"

namespace griffin::ec {
namespace {

/// Asking how much is free would slow a small call down, so small tables are simply tried.
constexpr std::int64_t kWorthAsking = 16 << 20;

std::int64_t free_memory(std::string_view operation, Device device) {
  return device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory(operation, device);
}

}  // namespace

TableView resident_table() {
  static std::array<TableEntry, WindowLayout(kResidentWindow).entries()> entries;
  static const TableView table =
      build_table("KeyTable", kResidentWindow, entries.data(), Device::cpu(), {});
  return table;
}

TableView build_table(std::string_view operation, int window, void* memory, Device device,
                      StreamView stream) {
  const WindowLayout layout(window);
  auto* const entries = static_cast<TableEntry*>(memory);
  core::log_debug(operation, "building a table on {}: window {}, {} windows, {} bytes",
                  to_string(device), layout.width(0), layout.count(), table_bytes(layout));
  if (device.is_cpu()) {
    cpu::build_table(layout, entries);
  } else if constexpr (core::kCudaBuilt) {
    cuda::build_table(operation, layout, entries, device, stream);
  }
  return {entries, layout};
}

Plan allocate_plan(Request request, const std::function<void(const Plan&)>& allocate) {
  Plan plan = make_plan(request);
  if (plan.table_size() > kWorthAsking) {
    request.free_memory = free_memory(request.operation, request.device);
    plan = make_plan(request);
    // The host would grant it all the same, and then kill the process that touches it. A GPU is
    // worth trying, since what its pool has cached does not show as free.
    if (request.device.is_cpu() && plan.table_size() > request.free_memory) {
      core::fail(request.operation, "the table for window {} takes {} bytes, but cpu has {} free",
                 plan.window, plan.table_size(), request.free_memory);
    }
  }
  while (true) {
    try {
      allocate(plan);
      return plan;
    } catch (const Error& refusal) {
      request.free_memory = (plan.table_size() + plan.scratch) / 2;
      const Plan smaller = make_plan(request);
      if (smaller == plan && plan.window == 0) throw;
      if (smaller == plan) {
        throw Error(fmt::format("{} (the table for window {} takes {} bytes)", refusal.what(),
                                plan.window, plan.table_size()));
      }
      core::log_debug(request.operation, "stepping down after: {}", refusal.what());
      plan = smaller;
    }
  }
}

ScratchNeed scratch_need(Operation operation, std::int64_t rows, Device device,
                         [[maybe_unused]] bool host_operands) {
  // Every need levels off long before this, and no back end has to think of overflow.
  rows = std::clamp<std::int64_t>(rows, 1, std::int64_t{1} << 40);
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) {
      return host_operands ? cuda::pipeline_scratch_need(operation, rows, device)
                           : cuda::scratch_need(operation, rows, device);
    }
  }
  return cpu::scratch_need(rows);
}

KeyTable::KeyTable(Device device, std::int64_t expected_rows, const TableOptions& options) {
  constexpr std::string_view kOperation = "KeyTable";
  if (expected_rows < 0) {
    core::fail(kOperation, "expected_rows is {}, which is negative", expected_rows);
  }
  check_table_options(kOperation, options);
  if (device.is_cuda()) core::require_gpu(kOperation, device);

  // Leave room for the hungriest call that can use the table.
  const Request request{.operation = kOperation,
                        .device = device,
                        .rows = expected_rows,
                        .options = options,
                        .scratch = scratch_need(Operation::tweak_add, expected_rows, device, true)};
  Buffer memory;
  const Plan plan = allocate_plan(
      request, [&](const Plan& tried) { memory = Buffer(tried.table_size(), device); });

  const Stream stream(device);
  const TableView view = build_table(kOperation, plan.window, memory.data(), device, stream);
  stream.synchronize();
  table_ = std::make_shared<const detail::Table>(
      detail::Table{std::move(memory), view.layout, options.max_memory});
}

Device KeyTable::device() const { return table_->memory.device(); }

int KeyTable::window() const { return table_->layout.width(0); }

std::int64_t KeyTable::size() const { return table_->memory.size(); }

}  // namespace griffin::ec
