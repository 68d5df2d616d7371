#pragma once

#include "ec/math/field32.h"

namespace griffin::test {

struct SharedProducts {
  ec::Field32 of_warp;
  ec::Field32 of_other_lanes;
  ec::Field32 inverse;
  ec::Field32 inverse_of_inverse;  ///< From a second call, which reuses the shared memory.
};

/// A thread for each value, in whole blocks. Both pointers are on the GPU.
void probe_block_inverse(const ec::Field32* values, SharedProducts* results, unsigned blocks);

}  // namespace griffin::test
