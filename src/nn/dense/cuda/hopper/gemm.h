/// Griffin's own GEMMs for Hopper.
#pragma once

#include <limits>

#include "nn/dense/cuda/hopper/plan.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::hopper {

/// On the current device, for a shape that passes `can_serve` and has no size of zero. Quads
/// fit on only about 120 of 132 multiprocessors. Those beyond that, or beyond `most_quads`, run as
/// two pairs each, in a launch of their own beside the others. The results are the same.
void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream,
              int most_quads = std::numeric_limits<int>::max());

/// Likewise for a product that passes `cuda::has_few_rows` and `can_address`, on at most
/// `processors` blocks.
void run_few_rows_gemm(const Gemm& gemm, int processors, StreamView stream);

}  // namespace griffin::nn::hopper
