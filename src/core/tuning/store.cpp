#include "core/tuning/store.h"

#include <algorithm>

#include "core/cpu.h"
#include "core/gpu.h"
#include "core/log.h"
#include "core/tuning/file.h"

namespace griffin::tuning {
namespace {

std::atomic<const Store*> replacement = nullptr;

void warn_once(const Store& store, std::string_view fault) {
  if (store.warned.exchange(true)) return;
  core::warn(fmt::format("the tuning file {} {}; using the defaults instead", store.path, fault));
}

/// The ratio of the larger to the smaller.
double distance(std::int64_t rows, std::int64_t other) {
  return static_cast<double>(std::max(rows, other)) / static_cast<double>(std::min(rows, other));
}

}  // namespace

bool Entry::is_for(Device device) const {
  if (device.is_cuda()) {
    const core::GpuInfo& gpu = core::require_gpu("tuning", device);
    return processors == gpu.processors && device_name == gpu.name;
  }
  if (processors != core::cpu_threads()) return false;
  static const std::string cpu_name = core::cpu_info().name;
  return device_name == cpu_name;
}

Entry make_entry(Device device, const Case& measured, const Values& values) {
  const DeviceInfo info = device_info(device);
  return {info.name, info.processors, measured, values};
}

const Store& current_store() {
  if (const Store* store = replacement.load()) return *store;
  static const Store from_file = load(file_path());
  return from_file;
}

StoreScope::StoreScope(const Store& store) : previous_(replacement.exchange(&store)) {}

StoreScope::~StoreScope() { replacement = previous_; }

const Entry* find_entry(Device device, const Case& call) {
  const Entry* nearest = nullptr;
  for (const Entry& entry : current_store().entries) {
    Case resized = call;
    resized.rows = entry.measured.rows;
    if (entry.measured != resized) continue;
    const core::Range reach = reach_of(entry.measured, device);
    if (call.rows < reach.begin || call.rows >= reach.end || !entry.is_for(device)) continue;
    if (nearest == nullptr ||
        distance(resized.rows, call.rows) < distance(nearest->measured.rows, call.rows)) {
      nearest = &entry;
    }
  }
  return nearest;
}

Values look_up(Device device, const Case& call) {
  const Store& store = current_store();
  if (!store.fault.empty() && !store.warned) warn_once(store, store.fault);
  const Entry* const entry = find_entry(device, call);
  if (entry == nullptr) return {};
  if (!entry->fault.empty()) refuse(entry->measured, entry->fault);
  return entry->values;
}

void refuse(const Case& call, std::string_view cause) {
  const Store& store = current_store();
  if (store.warned) return;
  warn_once(store, fmt::format("has values that can't run ({}: {})", describe(call), cause));
}

}  // namespace griffin::tuning
