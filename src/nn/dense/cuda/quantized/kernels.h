/// The products with a quantised weight, on the current device. The input has a 16-bit type and
/// rows of whole vectors, and the sizes pass `hopper::can_address`.
#pragma once

#include "nn/dense/cuda/quantized/plan.h"
#include "nn/dense/fusions.h"
#include "nn/dense/quantized/backends.h"

namespace griffin::nn::tiled {

/// These two run on any GPU.
void run_matvec(const Gemm& gemm, const Fusions& fusions, const Layout& layout,
                const MatvecPlan& plan, StreamView stream);
void run_gemv(const Gemm& gemm, const Layout& layout, const GemvPlan& plan, StreamView stream);

/// On Hopper, where the output's rows are whole vectors too.
void run_gemm(const quantized::Product& product, const Layout& layout, const GemmPlan& plan,
              StreamView stream);

}  // namespace griffin::nn::tiled
