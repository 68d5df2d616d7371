#pragma once

#include "nn/dense/cpu/pair_gemm.h"
#include "nn/dense/gemm.h"

namespace griffin::nn {

/// The type to stage `x` in: its own if the device reads that with this weight, and otherwise
/// gemm_input_dtype, which always serves.
inline DType input_dtype(const ConstTensorView& x, std::int64_t rows, const Weight& weight) {
  if (x.device.is_cpu() && cpu::multiplier_for(x.dtype, rows, weight) != nullptr) return x.dtype;
  return gemm_input_dtype(x.device, weight.matrix.dtype);
}

}  // namespace griffin::nn
