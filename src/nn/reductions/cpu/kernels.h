/// The reductions' vector code, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "nn/reductions/moments.h"

namespace griffin::nn::reductions {

/// out = ((x - centre) * scale + shift) * weight + bias. The weight and bias may be null.
struct Normalisation {
  float centre = 0;
  float scale = 1;
  float shift = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
  bool past_caches = false;  ///< The caller must then call hwy::FlushStream.
};

/// Spans need no alignment, and `out` may be `x`.
struct CpuKernels {
  std::string_view target;

  Moments (*moments)(const float* x, std::int64_t count, double origin);
  double (*sum_of_squares)(const float* x, std::int64_t count);
  void (*normalise)(const float* x, std::int64_t count, const Normalisation& how, float* out);
  void (*softmax)(const float* x, std::int64_t count, float* out);
};

/// For the best instruction set that this processor has.
const CpuKernels& cpu_kernels();

}  // namespace griffin::nn::reductions
