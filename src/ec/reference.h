/// Jobs on host operands by libsecp256k1: the constant-time option, and verification.
#pragma once

#include <cstdint>

#include "ec/job.h"

namespace griffin::ec::reference {

/// Computes every row, across the CPU's threads, in time that does not depend on valid scalars.
void run(const Job& job);

/// Computes rows of `chunk` again, and throws if a result or a status differs. Returns how many.
std::int64_t verify(const Job& job, core::Range chunk, Verify mode);

}  // namespace griffin::ec::reference
