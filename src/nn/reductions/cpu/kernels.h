/// The reductions' vector code, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtype.h"
#include "nn/reductions/moments.h"

namespace griffin::nn::reductions {

/// out = ((x - centre) * scale + shift) * weight + bias. The weight and bias may be null.
struct Normalisation {
  float centre = 0;
  float scale = 1;
  float shift = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
  bool past_caches = false;  ///< For float32. The caller must then call hwy::FlushStream.
};

/// Spans need no alignment, and `out` may be `x`.
template <class Element>
struct SpanKernels {
  Moments (*moments)(const Element* x, std::int64_t count, double origin);
  double (*sum_of_squares)(const Element* x, std::int64_t count);
  void (*normalise)(const Element* x, std::int64_t count, const Normalisation& how, Element* out);

  // Softmax's three passes.
  /// It is finite, so that a row of -inf has powers of zero.
  float (*maximum)(const Element* x, std::int64_t count);
  /// powers = e^(x - peak), which may be `x`. Returns their sum.
  double (*exponentiate)(const Element* x, std::int64_t count, float peak, float* powers);
  void (*scale)(const float* powers, std::int64_t count, float factor, Element* out);
};

/// float16 takes too long to widen in every pass, so it goes through a FloatWindow.
struct CpuKernels {
  std::string_view target;
  SpanKernels<float> float32;
  SpanKernels<core::BFloat16> bfloat16;
  /// The fused residual: out = x + y, rounded as `nn::add` does.
  void (*add)(DType dtype, const void* x, const void* y, std::int64_t count, void* out);
};

/// For the best instruction set that this processor has.
const CpuKernels& cpu_kernels();

}  // namespace griffin::nn::reductions
