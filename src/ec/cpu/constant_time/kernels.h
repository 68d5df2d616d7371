/// The CPU's constant-time multiplications, for one thread's batch.
#pragma once

#include <cstdint>

#include "ec/cpu/batch.h"
#include "ec/cpu/field64.h"
#include "ec/ops/multiplication.h"

namespace griffin::ec::cpu::constant_time {

/// Scanning a window of k·G takes about half as long as adding its entry. 148 KiB in all.
inline constexpr int kWindow = 7;

/// Of k·P. 26 windows cover a GLV half, against 33 with four bits: worth the larger table.
inline constexpr int kPointWindow = 5;

inline constexpr std::int64_t kRowBytes =
    sizeof(Row<Field64<PortableLimbs, Timing::constant>>) + sizeof(TableEntry);

/// `Chains` is PortableLimbs or NativeLimbs. `table` has kWindow, and k·P does not read it.
/// `scratch` has kRowBytes for each row. The caller wipes it, and the stack.
template <class Chains>
void run_batch(const Multiplication& job, const TableEntry* table, void* scratch);

}  // namespace griffin::ec::cpu::constant_time
