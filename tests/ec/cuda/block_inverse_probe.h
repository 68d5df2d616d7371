#pragma once

#include "ec/math/field32.h"

namespace griffin::test {

struct SharedProducts {
  ec::VariableTimeField32 of_warp;
  ec::VariableTimeField32 of_other_lanes;
  ec::VariableTimeField32 inverse;
  ec::VariableTimeField32
      inverse_of_inverse;  ///< From a second call, which reuses the shared memory.
};

/// A thread for each value, in whole blocks. Both pointers are on the GPU.
void probe_block_inverse(const ec::VariableTimeField32* values, SharedProducts* results,
                         unsigned blocks);

}  // namespace griffin::test
