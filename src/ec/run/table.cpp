#include "ec/run/table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "core/tuning/store.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/backend.h"
#include "ec/ops/operations.h"
#include "ec/run/chunks.h"
#include "ec/run/tuning_case.h"
#include "ec/run/workers.h"
#include "griffin/error.h"

namespace griffin::ec {
namespace {

constexpr std::string_view kKeyTable = "KeyTable";

/// Querying the free memory would slow a small call, so tables up to this size are just allocated.
constexpr std::int64_t kWorthAsking = 16 << 20;

std::int64_t free_memory(std::string_view operation, Device device) {
  return device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory(operation, device);
}

int tuned_window(const Request& request) {
  const tuning::Case table = table_case(request.rows);
  const int window = tuning::look_up(request.device, table)[knob::kWindow];
  if (window == 0 || is_plausible_window(request.device, window, request.rows)) return window;
  tuning::refuse(table, fmt::format("window {} is far from any that suits the rows", window));
  return 0;
}

/// The most scratch that any operation which reads a table needs.
ScratchNeed scratch_beside_table(Device device, std::int64_t rows) {
  ScratchNeed most;
  for (const Operation* operation : kOperations) {
    const Route route{operation, Device::cpu(), device};
    if (!route.reads_table()) continue;
    const auto [least, best] = scratch_need(route, rows);
    most = {std::max(most.least, least), std::max(most.best, best)};
  }
  return most;
}

DeviceTable make_device_table(Device device, std::int64_t rows, const TableOptions& options) {
  const Request request{.operation = kKeyTable,
                        .device = device,
                        .rows = rows,
                        .options = options,
                        .scratch = scratch_beside_table(device, rows)};
  Buffer memory;
  const Plan plan = allocate_plan(
      request, [&](const Plan& tried) { memory = Buffer(tried.table_size(), device); });

  const Stream stream(device);
  const TableView view = build_table(kKeyTable, plan.window, memory.data(), device, stream);
  stream.synchronize();
  return {std::move(memory), view.layout};
}

using Build = std::pair<Device, std::future<DeviceTable>>;

/// A device whose table fails is left out, unless all are.
void collect(std::vector<Build>& builds, detail::Table& table) {
  std::vector<std::string> warnings;
  for (auto& [device, build] : builds) {
    try {
      table.tables.push_back(build.get());
    } catch (const Error& refusal) {
      std::erase(table.devices, device);
      if (table.devices.empty()) throw;
      warnings.push_back(fmt::format("{} failed, so the others take over its rows: {}",
                                     to_string(device), refusal.what()));
    }
  }
  for (const std::string& warning : warnings) core::warn(warning);
}

}  // namespace

TableView resident_table() {
  static std::array<TableEntry, WindowLayout(kResidentWindow).entries()> entries;
  static const TableView table = [] {
    // Other threads wait for this, so it must run no signal handler. It takes a millisecond or two.
    const core::InterruptScope uninterrupted([] { return false; });
    return build_table(kKeyTable, kResidentWindow, entries.data(), Device::cpu(), {});
  }();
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

const DeviceTable& detail::Table::on(Device device) const {
  return *std::find_if(tables.begin(), tables.end(),
                       [&](const DeviceTable& table) { return table.memory.device() == device; });
}

KeyTable::KeyTable(Device device, std::int64_t expected_rows, const TableOptions& options)
    : KeyTable(std::vector{device}, expected_rows, options) {}

KeyTable::KeyTable(const std::vector<Device>& devices, std::int64_t expected_rows,
                   const TableOptions& options) {
  if (devices.empty()) core::fail(kKeyTable, "devices is empty");
  if (expected_rows < 0) {
    core::fail(kKeyTable, "expected_rows is {}, which is negative", expected_rows);
  }
  check_table_options(kKeyTable, options);
  for (const Device device : devices) {
    if (device.is_cuda()) core::require_gpu(kKeyTable, device);
  }

  // A GPU takes long to open, so several are opened together, each on a thread of its own.
  std::vector<Build> builds;
  for (auto device = devices.begin(); device != devices.end(); ++device) {
    if (std::find(devices.begin(), device, *device) != device) continue;
    const bool own_thread = devices.size() > 1 && device->is_cuda();
    const double rows = static_cast<double>(std::min(expected_rows, tuning::kLargestSize)) *
                        expected_share(*device, devices);
    builds.emplace_back(*device,
                        std::async(own_thread ? std::launch::async : std::launch::deferred, [=] {
                          return make_device_table(*device, std::llround(rows), options);
                        }));
  }
  detail::Table table{devices, {}, options.max_memory};
  collect(builds, table);
  table_ = std::make_shared<const detail::Table>(std::move(table));
}

const std::vector<Device>& KeyTable::devices() const { return table_->devices; }

int KeyTable::window() const { return table_->tables.front().layout.width(0); }

std::int64_t KeyTable::size() const { return table_->tables.front().memory.size(); }

}  // namespace griffin::ec
