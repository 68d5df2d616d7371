/// The constant-time kernels, as the operations see them.
#pragma once

#include "ec/ops/multiplier.h"

namespace griffin::ec::cuda::constant_time {

extern const Multiplier kMultiplier;

}  // namespace griffin::ec::cuda::constant_time
