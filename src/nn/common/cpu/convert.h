/// Converting spans to and from float32, with the best instruction set that the processor has.
#pragma once

#include <cstdint>

#include "griffin/tensor.h"

namespace griffin::nn::cpu {

void convert_to_floats(const void* source, DType dtype, std::int64_t count, float* destination);

void convert_from_floats(const float* source, std::int64_t count, DType dtype, void* destination);

}  // namespace griffin::nn::cpu
