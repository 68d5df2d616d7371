/// Multiplications and tables on the CPU's threads.
#pragma once

#include <cstdint>

#include "ec/ops/multiplier.h"

namespace griffin::ec::knob {

inline constexpr tuning::Knob kThreads{"threads", 1, 1 << 12};
inline constexpr tuning::Knob kBatchRows{"batch_rows", 16, 1 << 14};

}  // namespace griffin::ec::knob

namespace griffin::ec::cpu {

const Multiplier& multiplier(Timing timing);

void build_table(const WindowLayout& layout, TableEntry* entries);

/// For a scalar a row. 26 windows cover a half, against 33 with four bits: worth the larger table.
inline constexpr Ladder kLadder{.glv = true, .window = 5};

/// For a shared scalar. Eight more multiples cost as much as the six additions they save.
inline constexpr int kWnafWindow = 4;

/// The variable-time multiplier's `run` with another recoding, to measure what each choice gains.
void run_with_ladder(const Multiplication& job, const Context& context, Ladder ladder);

}  // namespace griffin::ec::cpu
