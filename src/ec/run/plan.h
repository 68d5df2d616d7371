/// Choosing a table and the scratch beside it. Plain arithmetic: it asks no device anything.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "ec/math/windows.h"
#include "ec/ops/multiplier.h"
#include "griffin/ec/types.h"

namespace griffin::ec::knob {

inline constexpr tuning::Knob kWindow{"window", kNarrowestWindow, kWidestWindow};

}  // namespace griffin::ec::knob

namespace griffin::ec {

inline constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

/// The CPU builds this table once a process, so that small calls need none of their own. 256 KiB.
inline constexpr int kResidentWindow = 8;

struct Request {
  std::string_view operation;
  Device device;
  std::int64_t rows = 0;
  TableOptions options{};
  ScratchNeed scratch{};
  /// The bytes of a table that exists already, or zero for no table. Unset, one is to be chosen.
  std::optional<std::int64_t> given_table{};
  /// Steers the choice, but fails nothing: it is out of date as soon as it is read.
  std::int64_t free_memory = kUnlimited;
  int tuned_window = 0;  ///< Taken in place of the modelled one, if it fits.
};

struct Plan {
  int window = 0;  ///< Of the table to build, or zero for none.
  std::int64_t scratch = 0;

  [[nodiscard]] std::int64_t table_size() const {
    return window == 0 ? 0 : table_bytes(WindowLayout(window));
  }
  friend bool operator==(const Plan&, const Plan&) = default;
};

void check_table_options(std::string_view operation, const TableOptions& options);

/// The modelled time to build a table and run `rows` rows on it. The CPU's is for one thread.
double estimate_seconds(Device device, int window, std::int64_t rows);

/// Whether a tuned window's modelled time is near the best. A wrong one in the tuning file could
/// otherwise make a small call spend minutes on its table.
bool is_plausible_window(Device device, int window, std::int64_t rows);

/// The fastest plan that fits. Throws if `max_memory` is too small for any.
Plan make_plan(const Request& request);

}  // namespace griffin::ec
