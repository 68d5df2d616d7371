/// The steps on groups of points, for some rows on one thread. `Chains` is PortableLimbs or
/// NativeLimbs.
#pragma once

#include "ec/ops/groups.h"
#include "ec/ops/matching.h"

namespace griffin::ec::cpu {

/// The rows, or outputs, that share an inversion. They wait on the stack.
inline constexpr std::int64_t kGroupBatch = 48;

/// At most kGroupBatch rows.
template <class Chains>
void sum_rows_variable_time(const Summation& job, core::Range rows);

/// The caller wipes the stack.
template <class Chains>
void match_rows(const Matching& job, core::Range rows);

}  // namespace griffin::ec::cpu
