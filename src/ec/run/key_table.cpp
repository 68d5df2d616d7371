#include "ec/run/key_table.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "core/fail.h"
#include "core/gpu.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "ec/ops/operations.h"
#include "ec/run/chunks.h"
#include "ec/run/table.h"
#include "ec/run/workers.h"
#include "griffin/error.h"

namespace griffin::ec {
namespace {

constexpr std::string_view kKeyTable = "KeyTable";

/// The most scratch that any operation which reads a table needs.
ScratchNeed scratch_beside_table(Device device, std::int64_t rows) {
  ScratchNeed most;
  for (const Operation* operation : kOperations) {
    const Route route{operation, Device::cpu(), device, Timing::variable};
    if (!route.reads_table()) continue;
    const auto [least, best] = scratch_need(route, rows);
    most = {std::max(most.least, least), std::max(most.best, best)};
  }
  return most;
}

/// A GPU takes long to open, so each of several gets a thread of its own.
template <class Work>
auto start_on(Device device, const std::vector<Device>& all, Work work) {
  const bool own_thread = all.size() > 1 && device.is_cuda();
  return std::async(own_thread ? std::launch::async : std::launch::deferred, std::move(work));
}

using Planned = std::pair<Device, std::future<std::unique_ptr<DeviceTable>>>;

/// A device whose table fails is left out, unless all are.
void collect(std::vector<Planned>& planned, detail::Table& table) {
  std::vector<std::string> warnings;
  for (auto& [device, outcome] : planned) {
    try {
      table.tables.push_back(outcome.get());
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

DeviceTable::DeviceTable(Device device, std::int64_t rows, const TableOptions& options)
    : request_{.operation = kKeyTable,
               .device = device,
               .rows = rows,
               .options = options,
               .scratch = scratch_beside_table(device, rows)} {
  // What a GPU's pool has cached does not show as free, so only trying can tell.
  const auto try_if_in_doubt = [&](const Plan& plan) {
    if (device.is_cpu() || plan.table_size() <= free_memory(kKeyTable, device)) return;
    const Buffer trial(plan.table_size(), device);
  };
  window_ = allocate_plan(request_, try_if_in_doubt).window;
}

void DeviceTable::build() {
  Buffer memory;
  const Plan plan = allocate_plan(
      request_, [&](const Plan& tried) { memory = Buffer(tried.table_size(), device()); });
  const Stream stream(device());
  build_table(kKeyTable, plan.window, memory.data(), device(), stream);
  stream.synchronize();
  window_ = plan.window;
  memory_ = std::move(memory);
}

TableView DeviceTable::built() {
  std::unique_lock lock(mutex_);
  core::wait_or_interrupt(changed_, lock, [this] { return !is_building_; });
  if (memory_.data() == nullptr) {
    // Not under the lock, so that the threads which wait for it can be interrupted.
    is_building_ = true;
    lock.unlock();
    const auto finish = [&lock](DeviceTable* table) {
      lock.lock();
      table->is_building_ = false;
      table->changed_.notify_all();
    };
    const std::unique_ptr<DeviceTable, decltype(finish)> guard(this, finish);
    if (device().is_cuda()) {
      core::gpu::outside_capture(kKeyTable, device(), [this] { build(); });
    } else {
      build();
    }
  }
  return {static_cast<const TableEntry*>(memory_.data()), layout()};
}

DeviceTable& detail::Table::on(Device device) const {
  return **std::ranges::find(tables, device, &DeviceTable::device);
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

  std::vector<Planned> planned;
  for (auto device = devices.begin(); device != devices.end(); ++device) {
    if (std::find(devices.begin(), device, *device) != device) continue;
    const double rows = static_cast<double>(std::min(expected_rows, tuning::kLargestSize)) *
                        expected_share(*device, devices);
    planned.emplace_back(*device, start_on(*device, devices, [=] {
      return std::make_unique<DeviceTable>(*device, std::llround(rows), options);
    }));
  }
  detail::Table table{devices, {}, options.max_memory};
  collect(planned, table);
  table_ = std::make_shared<const detail::Table>(std::move(table));
}

void KeyTable::build() const {
  std::vector<std::future<TableView>> builds;
  for (const auto& table : table_->tables) {
    builds.push_back(start_on(table->device(), devices(), [&table] { return table->built(); }));
  }
  // A device that fails here fails again as a call's worker, which warns and moves its rows.
  std::size_t failures = 0;
  for (std::future<TableView>& build : builds) {
    try {
      build.get();
    } catch (const Error&) {
      if (++failures == builds.size()) throw;
    }
  }
}

const std::vector<Device>& KeyTable::devices() const { return table_->devices; }

int KeyTable::window() const { return table_->tables.front()->layout().width(0); }

std::int64_t KeyTable::size() const { return table_->tables.front()->size(); }

}  // namespace griffin::ec
