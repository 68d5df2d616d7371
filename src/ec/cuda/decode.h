#pragma once

#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda {

/// Decodes the job's points on the current device: one a row, or one for all. An invalid one
/// becomes all zeros. Points are public, so this takes variable time.
void launch_decode(const Multiplication& job, TableEntry* points, const Context& context);

}  // namespace griffin::ec::cuda
