/// The curve operations on the CPU's threads. `table` is not read by `multiply`.
#pragma once

#include <cstdint>
#include <optional>

#include "core/tuning/case.h"
#include "ec/job.h"
#include "ec/math/recoding.h"
#include "ec/math/windows.h"
#include "ec/plan.h"

namespace griffin::ec::knob {

inline constexpr tuning::Knob kThreads{"threads", 1, 1 << 12};
inline constexpr tuning::Knob kBatchRows{"batch_rows", 16, 1 << 14};

}  // namespace griffin::ec::knob

namespace griffin::ec::cpu {

void build_table(const WindowLayout& layout, TableEntry* entries);

/// Rows that are computed before some of them are verified, and so the most that `run` is given.
inline constexpr std::int64_t kChunkRows = 1 << 20;

/// The least is the same for any `rows`. Less scratch means smaller batches, then fewer threads.
ScratchNeed scratch_need(Operation operation, std::int64_t rows);

/// For a scalar a row. 26 windows cover a half, against 33 with four bits: worth the larger table.
inline constexpr Ladder kLadder{.glv = true, .window = 5};

/// For a shared scalar. Eight more multiples cost as much as the six additions they save.
inline constexpr int kWnafWindow = 4;

/// `scratch` lies between `scratch_need`'s figures, and is wiped. Only the benchmark gives a
/// `ladder`.
void run(const Job& job, const TableView& table, const Workspace& scratch,
         std::optional<Ladder> ladder = {});

/// How `run` would go about it with that many bytes of scratch.
tuning::Choice kernel_choice(Operation operation, std::int64_t rows, std::int64_t scratch);

}  // namespace griffin::ec::cpu
