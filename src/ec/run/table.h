/// Tables of multiples of G, and finding memory for them.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "ec/math/windows.h"
#include "ec/run/plan.h"
#include "griffin/ec.h"

namespace griffin::ec {

/// A KeyTable's entries on one device.
struct DeviceTable {
  Buffer memory;
  WindowLayout layout;

  [[nodiscard]] TableView view() const {
    return {static_cast<const TableEntry*>(memory.data()), layout};
  }
};

/// What the copies of a KeyTable share.
struct detail::Table {
  std::vector<Device> devices;      ///< As the caller listed them.
  std::vector<DeviceTable> tables;  ///< One for each distinct device.
  std::int64_t max_memory;          ///< It goes on holding for the calls that use the table.

  static const Table& of(const KeyTable& table) { return *table.table_; }

  /// `device` is one of `devices`.
  [[nodiscard]] const DeviceTable& on(Device device) const;
};

/// The CPU's table for kResidentWindow, built on first use.
TableView resident_table();

/// Fills `memory`. On a GPU that is queued on `stream`.
TableView build_table(std::string_view operation, int window, void* memory, Device device,
                      StreamView stream);

/// `make_plan`, once `request` has been given the device's tuned window and its free memory.
Plan plan_on_device(Request& request);

/// Plans as above, and calls `allocate`. If that throws, it tries ever smaller plans.
/// Returns the one that was allocated.
Plan allocate_plan(Request request, const std::function<void(const Plan&)>& allocate);

}  // namespace griffin::ec
