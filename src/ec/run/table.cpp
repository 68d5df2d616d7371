#include "ec/run/table.h"

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/log.h"
#include "core/tuning/store.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/run/tuning_case.h"
#include "griffin/error.h"

namespace griffin::ec {
namespace {

/// Querying the free memory would slow a small call, so tables up to this size are just allocated.
constexpr std::int64_t kWorthAsking = 16 << 20;

int tuned_window(const Request& request) {
  const tuning::Case table = table_case(request.rows);
  const int window = tuning::look_up(request.device, table)[knob::kWindow];
  if (window == 0 || is_plausible_window(request.device, window, request.rows)) return window;
  tuning::refuse(table, fmt::format("window {} is far from any that suits the rows", window));
  return 0;
}

}  // namespace

std::int64_t free_memory(std::string_view operation, Device device) {
  return device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory(operation, device);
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

Plan plan_on_device(Request& request) {
  if (!request.given_table && request.options.window == 0) {
    request.tuned_window = tuned_window(request);
  }
  Plan plan = make_plan(request);
  if (plan.table_size() > kWorthAsking) {
    request.free_memory = free_memory(request.operation, request.device);
    plan = make_plan(request);
    // The host would grant it all the same, and then kill the process that touches it. A GPU is
    // worth trying, since what its pool has cached does not show as free.
    if (request.device.is_cpu() && plan.table_size() > request.free_memory) {
      core::fail(ErrorCode::out_of_memory, request.operation,
                 "the table for window {} takes {} bytes, but cpu has {} free", plan.window,
                 plan.table_size(), request.free_memory);
    }
  }
  return plan;
}

Plan allocate_plan(Request request, const std::function<void(const Plan&)>& allocate) {
  Plan plan = plan_on_device(request);
  while (true) {
    try {
      allocate(plan);
      return plan;
    } catch (const Error& refusal) {
      request.free_memory = (plan.table_size() + plan.scratch) / 2;
      const Plan smaller = make_plan(request);
      if (smaller == plan && plan.window == 0) throw;
      if (smaller == plan) {
        throw Error(refusal.code(), fmt::format("{} (the table for window {} takes {} bytes)",
                                                refusal.what(), plan.window, plan.table_size()));
      }
      core::log_debug(request.operation, "stepping down after: {}", refusal.what());
      plan = smaller;
    }
  }
}

}  // namespace griffin::ec
