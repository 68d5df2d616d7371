/// What Griffin's dense layers are timed beside.
#pragma once

#include <optional>
#include <string>

#include "bench/benchmark.h"
#include "bench/nn/mlp_case.h"
#include "bench/timing.h"
#include "nn/dense/gemm.h"

namespace griffin::bench {

struct Contender {
  std::string name;
  Work work;
  double operations = 0;  ///< Floating-point operations a call.
};

/// Of a dense view.
template <class Void>
nn::BasicMatrix<Void> as_matrix(const BasicTensorView<Void>& view) {
  return {view.data, view.dtype, view.shape[0], view.shape[1]};
}

/// On the fastest of cuBLASLt's suggested algorithms, found by timing them.
Work cublaslt_product(const nn::Gemm& gemm);

// A peer computes `mlp.out()`, as two products with one fused activation pass between them.

Contender cublaslt_mlp(MlpCase& mlp);

/// In float32, if OpenBLAS is installed.
std::optional<Contender> openblas_mlp(MlpCase& mlp);

// A ceiling does nothing but arithmetic, with no memory to wait for.

/// In TFLOP/s of bfloat16, on random data since power limits the rate. It is measured once a
/// process and device, and alone: the power it draws would slow whoever came next. A CUDA build has
/// it.
Figure tensor_core_ceiling(Device device);

/// About `operations` in float32 on every thread, to take turns with Griffin.
Contender fma_peak(double operations);

/// Times Griffin in turns with its peer, if there is one, and gives the record its speed and
/// theirs. The record has its operations already.
void race(Device device, const Work& ours, const std::optional<Contender>& peer,
          const Timing& timing, Record& record);

}  // namespace griffin::bench
