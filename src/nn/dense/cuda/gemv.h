/// Products with so few rows that reading the weights is all their cost: decoding.
#pragma once

#include "nn/dense/gemm.h"

namespace griffin::nn::cuda {

/// The height of one mma.sync.
inline constexpr int kFewRows = 16;

inline bool has_few_rows(const Gemm& gemm) {
  const GemmShape shape = gemm.shape();
  return shape.rows <= kFewRows && element_size(shape.dtype) == 2 &&
         shape.depth % (kVectorBytes / 2) == 0 && gemm.weight.layout == WeightLayout::out_in &&
         gemm.gate.layout == WeightLayout::out_in;
}

/// Uses at most `processors` blocks, and no scratch.
void run_few_rows_gemm(const Gemm& gemm, int processors, StreamView stream);

}  // namespace griffin::nn::cuda
