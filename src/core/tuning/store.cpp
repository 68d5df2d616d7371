#include "core/tuning/store.h"

#include <algorithm>
#include <utility>

#include "core/log.h"
#include "core/tuning/file.h"

namespace griffin::tuning {
namespace {

std::atomic<const Store*> replacement = nullptr;

void warn_once(const Store& store, std::string_view fault) {
  if (store.warned || store.warned.exchange(true)) return;
  core::warn(fmt::format("the tuning file {} {}; using the defaults instead", store.path(), fault));
}

/// The ratio of the larger to the smaller.
double distance(std::int64_t rows, std::int64_t other) {
  return static_cast<double>(std::max(rows, other)) / static_cast<double>(std::min(rows, other));
}

const Entry* nearest_on(const Store::Shelf& shelf, Device device, const Case& call) {
  const Entry* nearest = nullptr;
  for (const Entry& entry : shelf.entries) {
    if (entry.measured.traits != call.traits) continue;
    const core::Range reach = reach_of(entry.measured, device);
    if (call.rows < reach.begin || call.rows >= reach.end || !entry.is_for(device)) continue;
    if (nearest == nullptr ||
        distance(entry.measured.rows, call.rows) < distance(nearest->measured.rows, call.rows)) {
      nearest = &entry;
    }
  }
  return nearest;
}

}  // namespace

Store::Store(std::vector<Record> records, std::string path, std::string fault)
    : records_(std::move(records)), path_(std::move(path)), fault_(std::move(fault)) {
  for (const Record& record : records_) shelves_.try_emplace(record.kernel);
}

const Store::Shelf& Store::shelf(const Kernel& kernel) const {
  static const Shelf empty;
  const auto found = shelves_.find(kernel.name);
  if (found == shelves_.end()) return empty;
  LazyShelf& shelf = found->second;
  std::call_once(shelf.filled, [&] {
    for (const Record& record : records_) {
      if (std::optional<Entry> entry = to_entry(record, kernel)) {
        shelf.entries.push_back(std::move(*entry));
      } else if (record.kernel == kernel.name) {
        shelf.has_unreadable = true;
      }
    }
  });
  return shelf;
}

const Store& current_store() {
  if (const Store* store = replacement.load()) return *store;
  static const Store from_file = load(file_path());
  return from_file;
}

StoreScope::StoreScope(const Store& store) : previous_(replacement.exchange(&store)) {}

StoreScope::~StoreScope() { replacement = previous_; }

const Entry* find_entry(Device device, const Case& call) {
  return nearest_on(current_store().shelf(call.kernel), device, call);
}

const Values& look_up(Device device, const Case& call) {
  static const Values none;
  const Store& store = current_store();
  const Store::Shelf& shelf = store.shelf(call.kernel);
  if (!store.fault().empty()) warn_once(store, store.fault());
  if (shelf.has_unreadable) warn_once(store, "has an entry that can't be read");
  const Entry* const entry = nearest_on(shelf, device, call);
  if (entry == nullptr) return none;
  if (!entry->fault.empty()) refuse(entry->measured, entry->fault);
  return entry->values;
}

void refuse(const Case& call, std::string_view cause) {
  const Store& store = current_store();
  if (store.warned) return;
  warn_once(store, fmt::format("has values that can't run ({}: {})", describe(call), cause));
}

}  // namespace griffin::tuning
