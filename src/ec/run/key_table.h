/// What a KeyTable holds. It is planned at once, but built only when a call is about to read it,
/// which no constant-time call does.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "ec/run/plan.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

/// A KeyTable's entries on one device. Threads may share it.
class DeviceTable {
 public:
  /// Throws if no table fits.
  DeviceTable(Device device, std::int64_t rows, const TableOptions& options);

  [[nodiscard]] Device device() const { return request_.device; }

  /// As planned. Building plans again, for the memory that is free by then.
  [[nodiscard]] WindowLayout layout() const { return WindowLayout(window_); }
  [[nodiscard]] std::int64_t size() const { return table_bytes(layout()); }

  /// Builds the entries if that has not been done, and waits for them.
  TableView built();

 private:
  void build();

  Request request_;
  std::atomic<int> window_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_building_ = false;
  Buffer memory_;  ///< Empty until it is built.
};

/// What the copies of a KeyTable share.
struct detail::Table {
  std::vector<Device> devices;                       ///< As the caller listed them.
  std::vector<std::unique_ptr<DeviceTable>> tables;  ///< One for each distinct device.
  std::int64_t max_memory;  ///< It goes on holding for the calls that use the table.

  static const Table& of(const KeyTable& table) { return *table.table_; }

  /// `device` is one of `devices`.
  [[nodiscard]] DeviceTable& on(Device device) const;
};

}  // namespace griffin::ec
