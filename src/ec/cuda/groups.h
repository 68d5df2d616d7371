/// Launches of the kernels for groups of points, on the current device.
#pragma once

#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda {

void launch_sums(const Summation& job, const Context& context);
void launch_matching(const Matching& job, const Context& context);

}  // namespace griffin::ec::cuda
