/// The tuned values of this process, which the planners ask for.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/tuning/record.h"

namespace griffin::tuning {

/// Records by their kernel's name. A program may link only some of the kernels, so a record is
/// checked when its kernel first asks.
class Store {
 public:
  /// One kernel's records, checked.
  struct Shelf {
    std::vector<Entry> entries;
    bool has_unreadable = false;
  };

  explicit Store(std::vector<Record> records = {}, std::string path = {}, std::string fault = {});

  [[nodiscard]] const Shelf& shelf(const Kernel& kernel) const;
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }
  /// Empty if tuning is off.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// What is wrong with the file, as in "is not valid JSON".
  [[nodiscard]] const std::string& fault() const { return fault_; }

  mutable std::atomic<bool> warned = false;

 private:
  struct LazyShelf : Shelf {
    std::once_flag filled;
  };

  std::vector<Record> records_;
  std::string path_;
  std::string fault_;
  mutable Record::ByName<LazyShelf> shelves_;  ///< Its keys never change.
};

/// The tuning file as it was on first use.
const Store& current_store();

/// Replaces that for a scope, on all threads, while no call runs. For the search and the tests.
class StoreScope {
 public:
  explicit StoreScope(const Store& store);
  StoreScope(const StoreScope&) = delete;
  StoreScope& operator=(const StoreScope&) = delete;
  ~StoreScope();

 private:
  const Store* previous_;
};

/// Of the entries that reach the call, the one nearest in size. Null if there is none.
const Entry* find_entry(Device device, const Case& call);

/// That entry's values, or else none. After a kernel's first, it neither locks nor allocates.
const Values& look_up(Device device, const Case& call);

/// For a planner that cannot run the values it looked up. Only a store's first warning is printed.
void refuse(const Case& call, std::string_view cause);

}  // namespace griffin::tuning
