/// Tables of multiples of G, and finding memory for them.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ec/math/windows.h"
#include "ec/plan.h"
#include "griffin/ec.h"

namespace griffin::ec {

/// What the copies of a KeyTable share.
struct detail::Table {
  Buffer memory;
  WindowLayout layout;
  std::int64_t max_memory;  ///< It goes on holding for the calls that use the table.

  static const Table& of(const KeyTable& table) { return *table.table_; }

  [[nodiscard]] TableView view() const {
    return {static_cast<const TableEntry*>(memory.data()), layout};
  }
};

/// The CPU's table for kResidentWindow, built on first use.
TableView resident_table();

/// Fills `memory`. On a GPU that is queued on `stream`.
TableView build_table(std::string_view operation, int window, void* memory, Device device,
                      StreamView stream);

/// Plans within the device's free memory, and calls `allocate`. If that throws, it tries ever
/// smaller plans. Returns the one that was allocated.
Plan allocate_plan(Request request, const std::function<void(const Plan&)>& allocate);

/// For a job that `device` computes, on operands that are there or on the host.
ScratchNeed scratch_need(Operation operation, std::int64_t rows, Device device, bool host_operands);

}  // namespace griffin::ec
