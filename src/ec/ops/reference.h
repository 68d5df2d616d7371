/// libsecp256k1, of which the operations make their oracles.
#pragma once

#include <cstdint>
#include <functional>

#include "ec/ops/multiplication.h"

namespace griffin::ec::reference {

/// Computes every row on this thread, in time that does not depend on valid scalars. It leaves
/// copies of them on the stack, so call it through `for_each_row`.
void multiply(const Multiplication& job);

/// Shares the rows among the CPU's threads, checks for interrupts, and wipes each thread's stack.
void for_each_row(core::Range rows, const std::function<void(std::int64_t)>& visit);

}  // namespace griffin::ec::reference
