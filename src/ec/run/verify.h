#pragma once

#include <cstdint>

#include "ec/ops/operation.h"

namespace griffin::ec {

/// Computes rows of `chunk` again by the operation's oracle, and throws if any output differs.
/// Returns how many. The columns are on the host.
std::int64_t verify(const Operation& operation, const core::Columns& columns, core::Range chunk,
                    Verify mode);

/// The rows of `chunk` whose status is not ok. The columns are on the host.
std::int64_t count_invalid(const Operation& operation, const core::Columns& columns,
                           core::Range chunk);

}  // namespace griffin::ec
