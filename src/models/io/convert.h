#pragma once

#include <cstdint>

#include "griffin/tensor.h"

namespace griffin::models {

/// Between floating-point types in host memory, rounding to the nearest.
void convert(const void* source, DType from, std::int64_t count, void* destination, DType to);

}  // namespace griffin::models
