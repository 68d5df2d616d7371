#include "ec/run/plan.h"

#include <algorithm>

#include "core/fail.h"

namespace griffin::ec {
namespace {

/// In seconds. Only their ratios matter, and those change little from one processor to the next.
struct Costs {
  double table;
  double table_entry;
  double row_window;
};

constexpr Costs kCpuCosts{.table = 1.5e-3, .table_entry = 150e-9, .row_window = 90e-9};
constexpr Costs kGpuCosts{.table = 0.8e-3, .table_entry = 0.13e-9, .row_window = 0.095e-9};

/// Too little scratch slows a call more than a narrower window does, so up to a quarter of the
/// memory is set aside for scratch before the table is sized.
constexpr std::int64_t kScratchOnePartIn = 4;

/// An eighth of the free memory is left for the application.
constexpr std::int64_t kSpareOnePartIn = 8;

int fastest_window(const Request& request, std::int64_t table_room) {
  if (request.tuned_window != 0 && table_bytes(WindowLayout(request.tuned_window)) <= table_room) {
    return request.tuned_window;
  }
  int best = kNarrowestWindow;
  for (int window = kNarrowestWindow + 1; window <= kWidestWindow; ++window) {
    if (table_bytes(WindowLayout(window)) <= table_room &&
        estimate_seconds(request.device, window, request.rows) <
            estimate_seconds(request.device, best, request.rows)) {
      best = window;
    }
  }
  return best;
}

}  // namespace

void check_table_options(std::string_view operation, const TableOptions& options) {
  if (options.window != 0 &&
      (options.window < kNarrowestWindow || options.window > kWidestWindow)) {
    core::fail(operation, "window is {}, but must be from {} to {}, or 0 to let Griffin choose",
               options.window, kNarrowestWindow, kWidestWindow);
  }
  if (options.max_memory < 0) {
    core::fail(operation, "max_memory is {}, which is negative", options.max_memory);
  }
}

std::int64_t table_size(int window) {
  if (window < kNarrowestWindow || window > kWidestWindow) {
    core::fail("table_size", "window is {}, but must be from {} to {}", window, kNarrowestWindow,
               kWidestWindow);
  }
  return table_bytes(WindowLayout(window));
}

double estimate_seconds(Device device, int window, std::int64_t rows) {
  const Costs& costs = device.is_cpu() ? kCpuCosts : kGpuCosts;
  const WindowLayout layout(window);
  const bool resident = device.is_cpu() && window == kResidentWindow;
  const double building =
      resident ? 0 : costs.table + costs.table_entry * static_cast<double>(layout.entries());
  return building + costs.row_window * layout.count() * static_cast<double>(rows);
}

bool is_plausible_window(Device device, int window, std::int64_t rows) {
  constexpr double kModelError = 3;
  const int modelled =
      fastest_window({.operation = {}, .device = device, .rows = rows}, kUnlimited);
  return estimate_seconds(device, window, rows) <=
         kModelError * estimate_seconds(device, modelled, rows);
}

Plan make_plan(const Request& request) {
  const std::int64_t cap = request.options.max_memory > 0 ? request.options.max_memory : kUnlimited;
  const std::int64_t free = request.free_memory - request.free_memory / kSpareOnePartIn;
  const auto [least, best] = request.scratch;

  Plan plan;
  if (!request.given_table) {
    const std::int64_t room = std::min(cap, free);
    const std::int64_t reserved = std::clamp(room / kScratchOnePartIn, least, best);
    plan.window = request.options.window != 0 ? request.options.window
                                              : fastest_window(request, room - reserved);
  }

  const std::int64_t table = request.given_table.value_or(plan.table_size());
  if (table + least > cap) {
    const std::string which = request.given_table ? "the table"
                              : request.options.window != 0
                                  ? fmt::format("the table for window {}", plan.window)
                                  : "the smallest table";
    const std::string share = table == 0 ? "" : fmt::format("{} bytes for {} and ", table, which);
    core::fail(request.operation, "max_memory is {} bytes, but it takes {}{} bytes of scratch", cap,
               share, least);
  }
  plan.scratch = std::clamp(std::min(cap - table, free - plan.table_size()), least, best);
  return plan;
}

}  // namespace griffin::ec
