/// The tuned values of this process, which the planners ask for.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "core/tuning/case.h"

namespace griffin::tuning {

struct Entry {
  /// With `processors`, it tells hardware apart. A device's index does not.
  std::string device_name;
  int processors = 0;
  Case measured;
  Values values{};  ///< Empty where nothing beat the defaults.
  double speedup = 1;
  std::string date{};
  std::string fault{};  ///< Why the file's values were dropped.

  [[nodiscard]] bool is_for(Device device) const;
};

Entry make_entry(Device device, const Case& measured, const Values& values);

struct Store {
  std::vector<Entry> entries{};
  std::string path{};   ///< Empty if tuning is off.
  std::string fault{};  ///< What is wrong with the file, as in "is not valid JSON".
  mutable std::atomic<bool> warned = false;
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

/// That entry's values, or else none.
Values look_up(Device device, const Case& call);

/// For a planner that cannot run the values it looked up. Only a store's first warning is printed.
void refuse(const Case& call, std::string_view cause);

}  // namespace griffin::tuning
