/// The element-wise vector code, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "nn/elementwise/jobs.h"

namespace griffin::nn::elementwise {

/// Spans need no alignment, and `out` may be an input.
struct CpuKernels {
  std::string_view target;

  void (*map)(Function function, const float* x, const float* y, std::int64_t count, float* out);

  /// Function::add on a 16-bit type. It has too little arithmetic to repay passes that convert.
  void (*add_narrow)(DType dtype, const void* x, const void* y, std::int64_t count, void* out);

  /// Turns each pair (x[i], x[half + i]).
  void (*rotate)(const float* x, const float* sines, const float* cosines, std::int64_t half,
                 float* out);
};

/// For the best instruction set that this processor has.
const CpuKernels& cpu_kernels();

}  // namespace griffin::nn::elementwise
