/// Griffin's own GEMMs for Hopper.
#pragma once

#include "nn/cuda/hopper/plan.h"
#include "nn/gemm.h"

namespace griffin::nn::hopper {

/// Whether the current device runs the sm_90a code. Any other runs the embedded PTX, which lacks
/// these kernels, and so does Hopper itself under CUDA_FORCE_PTX_JIT=1.
bool is_loaded(std::string_view operation);

/// On the current device, for a shape that passes `can_serve` and has no size of zero.
void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream);

/// Likewise for a product that passes `cuda::has_few_rows` and `can_address`, on at most
/// `processors` blocks.
void run_few_rows_gemm(const Gemm& gemm, int processors, StreamView stream);

}  // namespace griffin::nn::hopper
