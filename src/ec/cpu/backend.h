/// The curve operations on the CPU's threads. `table` is not read by `multiply`.
#pragma once

#include <cstdint>

#include "ec/job.h"
#include "ec/math/recoding.h"
#include "ec/math/windows.h"
#include "ec/plan.h"

namespace griffin::ec::cpu {

void build_table(const WindowLayout& layout, TableEntry* entries);

/// Neither figure falls as `rows` grows. Less scratch means smaller batches, then fewer threads.
ScratchNeed scratch_need(std::int64_t rows);

/// For a scalar a row. 26 windows cover a half, against 33 with four bits: worth the larger table.
inline constexpr Ladder kLadder{.glv = true, .window = 5};

/// For a shared scalar. Eight more multiples cost as much as the six additions they save.
inline constexpr int kWnafWindow = 4;

/// `scratch` lies between `scratch_need`'s figures, and is wiped. Only the benchmark changes
/// `ladder`.
void run(const Job& job, const TableView& table, const Workspace& scratch, Ladder ladder = kLadder);

}  // namespace griffin::ec::cpu
