/// Multiplications and tables on the CPU's threads.
#pragma once

#include <array>

#include "core/interrupt.h"
#include "ec/ops/multiplier.h"

namespace griffin::ec::knob {

inline constexpr tuning::Knob kThreads{"threads", 1, 1 << 12};
inline constexpr tuning::Knob kBatchRows{"batch_rows", 16, 1 << 14};

}  // namespace griffin::ec::knob

namespace griffin::ec::cpu {

const Multiplier& multiplier(Timing timing);

void build_table(const WindowLayout& layout, TableEntry* entries);

/// A narrow table that is built on first use, and lasts as long as the process.
template <int kWindow>
TableView resident_table() {
  constexpr WindowLayout kLayout(kWindow);
  static std::array<TableEntry, kLayout.entries()> entries;
  static const TableView table = [&] {
    // Other threads wait for this, so it must run no signal handler. It takes a millisecond or two.
    const core::InterruptScope uninterrupted([] { return false; });
    build_table(kLayout, entries.data());
    return TableView{entries.data(), kLayout};
  }();
  return table;
}

/// The variable-time multiplier's `run` with another recoding, to measure what each choice gains.
void run_variable_time_with(const Multiplication& job, const Context& context,
                            SignedWindows windows);

}  // namespace griffin::ec::cpu
