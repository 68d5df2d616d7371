/// What Griffin's MLP is timed beside.
#pragma once

#include <optional>
#include <string>

#include "bench/nn/mlp_case.h"
#include "bench/timing.h"

namespace griffin::bench {

struct Contender {
  std::string name;
  Work work;
  double operations = 0;  ///< Floating-point operations a call.
};

// A peer computes `mlp.out()`, as two products with one fused activation pass between them.

/// On the fastest of cuBLASLt's suggested algorithms for each product, found by timing them.
Contender cublaslt_mlp(MlpCase& mlp);

/// In float32, if OpenBLAS is installed.
std::optional<Contender> openblas_mlp(MlpCase& mlp);

// A ceiling does about `operations` of nothing but arithmetic, with no memory to wait for.

/// In bfloat16 on random data, since power limits the rate.
Contender tensor_core_peak(Device device, double operations);

/// In float32, on every thread.
Contender fma_peak(double operations);

}  // namespace griffin::bench
