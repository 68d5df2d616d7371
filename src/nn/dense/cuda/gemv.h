/// GEMV, and skinny GEMM: M is so small that reading the weights is the whole cost, as in decoding.
#pragma once

#include "core/dtype.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cuda {

/// The M of one mma.sync.
inline constexpr int kLargestGemvM = 16;

inline bool suits_gemv(const Gemm& gemm) {
  const GemmShape shape = gemm.shape();
  return shape.m <= kLargestGemvM && core::kHalfTypes.contains(shape.dtype) &&
         shape.k % (kVectorBytes / 2) == 0 && gemm.weight.layout == WeightLayout::out_in &&
         gemm.gate.layout == WeightLayout::out_in;
}

/// Uses at most `processors` blocks, and no scratch.
void run_gemv(const Gemm& gemm, int processors, StreamView stream);

}  // namespace griffin::nn::cuda
