/// Tables of multiples of G, and finding memory for them.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "ec/math/windows.h"
#include "ec/run/plan.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

/// Fills `memory`. On a GPU that is queued on `stream`.
TableView build_table(std::string_view operation, int window, void* memory, Device device,
                      StreamView stream);

std::int64_t free_memory(std::string_view operation, Device device);

/// `make_plan`, once `request` has been given the device's tuned window and its free memory.
Plan plan_on_device(Request& request);

/// Plans as above, and calls `allocate`. If that throws, it tries ever smaller plans.
/// Returns the one that was allocated.
Plan allocate_plan(Request request, const std::function<void(const Plan&)>& allocate);

}  // namespace griffin::ec
