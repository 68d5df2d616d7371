#pragma once

#include "nn/dense/cpu/blocking.h"
#include "nn/dense/cpu/kernels.h"

namespace griffin::nn::cpu {

/// The epilogue, on the accumulators of some rows and one block's columns. `gate` is for
/// Epilogue::swiglu.
inline void finish_strip(const Kernels& kernels, const Gemm& gemm, float* acc, const float* gate,
                         core::Range rows, core::Range columns) {
  if (gemm.bias != nullptr) {
    const ConstMatrix repeated{gemm.bias, gemm.bias_dtype, gemm.out.rows, gemm.out.columns, 0};
    kernels.add(repeated.part(rows, columns), acc);
  }
  if (gemm.epilogue == Epilogue::swiglu) {
    kernels.silu_mul(gate, acc, rows.size() * kBlockColumns);
  } else if (gemm.epilogue != Epilogue::none) {
    kernels.activate(gemm.epilogue, acc, rows.size() * kBlockColumns);
  }
  if (gemm.residual.data != nullptr) kernels.add(gemm.residual.part(rows, columns), acc);
  kernels.store(acc, gemm.out.part(rows, columns));
}

}  // namespace griffin::nn::cpu
