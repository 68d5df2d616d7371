#pragma once

#include "nn/dense/cpu/blocking.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cpu {

inline bool is_packed(const Gemm& gemm) {
  return gemm.weight.layout == WeightLayout::panels &&
         (gemm.epilogue != Epilogue::swiglu || gemm.gate.layout == WeightLayout::panels);
}

/// Up to a block of weights, where they lie. Seen as a matrix, packed weights have a row for each
/// panel. For them `k` starts at an even number.
inline ConstMatrix block_of(const Weight& weight, core::Range columns, core::Range k) {
  const ConstMatrix& matrix = weight.matrix;
  if (weight.layout == WeightLayout::in_out) return matrix.part(k, columns);
  if (weight.layout == WeightLayout::out_in) return matrix.part(columns, k);
  const ConstMatrix panels{matrix.data, matrix.dtype, 0,
                           packed_k(matrix.dtype, matrix.columns) * kPanelColumns};
  return panels.part(
      {columns.begin / kPanelColumns, (columns.begin + kBlockColumns) / kPanelColumns},
      {k.begin * kPanelColumns, k.end * kPanelColumns});
}

}  // namespace griffin::nn::cpu
