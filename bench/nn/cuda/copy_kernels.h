#pragma once

#include <vector>

#include "bench/timing.h"
#include "griffin/buffer.h"

namespace griffin::bench {

/// Fills a GPU's buffer with random bits, on the default stream.
void fill_with_noise(Buffer& buffer);

/// Copies in blocks of several shapes, since the best differs between GPUs. The buffers have one
/// size, a multiple of 1 MiB.
std::vector<Work> gpu_copies(const Buffer& source, Buffer& destination);

}  // namespace griffin::bench
