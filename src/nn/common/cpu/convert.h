/// Converting spans to and from float32, with the best instruction set that the processor has.
#pragma once

#include <cstdint>

#include "griffin/dtype.h"

namespace griffin::nn::cpu {

struct Converter {
  void (*to_floats)(const void* source, std::int64_t count, float* destination);
  void (*from_floats)(const float* source, std::int64_t count, void* destination);
};

/// Throws unless `dtype` is a floating-point type.
Converter converter_for(DType dtype);

}  // namespace griffin::nn::cpu
