/// What Griffin's dense layers are timed beside.
#pragma once

#include <optional>
#include <string>

#include "bench/nn/mlp_case.h"
#include "bench/timing.h"
#include "core/gpu.h"
#include "nn/gemm.h"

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

// A ceiling does about `operations` of nothing but arithmetic, with no memory to wait for.

/// In bfloat16 on random data, since power limits the rate.
Contender tensor_core_peak(Device device, double operations);

/// In float32, on every thread.
Contender fma_peak(double operations);

/// Whichever of those two suits the device.
inline Contender arithmetic_peak(Device device, double operations) {
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) return tensor_core_peak(device, operations);
  }
  return fma_peak(operations);
}

}  // namespace griffin::bench
