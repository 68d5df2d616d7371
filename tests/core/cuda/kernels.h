#pragma once

#include "core/cuda/launch.h"

namespace griffin::test {

/// out[i] = in[i] + 1 for each thread i of one block. With shared memory, it goes by way of the end
/// of that.
void increment(const core::cuda::Launch& launch, const int* in, int* out);

}  // namespace griffin::test
