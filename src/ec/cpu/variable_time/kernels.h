/// The CPU's variable-time multiplications, for one thread's batch.
#pragma once

#include <cstdint>

#include "ec/cpu/batch.h"
#include "ec/cpu/field64.h"
#include "ec/math/recoding.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::variable_time {

/// Of the wNAF. Eight more multiples would cost as much as the six additions they save.
inline constexpr SignedWindows kPointWindows{.glv = true, .window = 4};

inline constexpr std::int64_t kRowBytes = sizeof(Row<Field64<PortableLimbs, Timing::variable>>);

/// `Chains` is PortableLimbs or NativeLimbs. k·G reads `table`, and k·P `windows`. `scratch` has
/// kRowBytes for each row. The caller wipes it, and the stack.
template <class Chains>
void run_batch(const Multiplication& job, const TableView& table, SignedWindows windows,
               void* scratch);

}  // namespace griffin::ec::cpu::variable_time
