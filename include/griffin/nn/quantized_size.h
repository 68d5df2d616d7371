#pragma once

#include <cstdint>

#include "griffin/device.h"
#include "griffin/nn/quantization.h"

namespace griffin::nn {

/// The `size()` that a PackedWeight of [out, in] will have in this format, before it is made.
std::int64_t quantized_size(const Quantization& format, std::int64_t out, std::int64_t in,
                            Device device);

}  // namespace griffin::nn
