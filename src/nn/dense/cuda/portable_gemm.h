/// A Gemm of any type and size on any GPU: cuBLASLt's product, then element-wise passes.
#pragma once

#include "nn/dense/gemm.h"

namespace griffin::nn::cuda {

std::int64_t portable_gemm_scratch_size(const GemmShape& shape);

/// On the current device. `algorithm` counts those that cuBLASLt suggests, from 1 for its best
/// guess.
void run_portable_gemm(const Gemm& gemm, int algorithm, std::byte* scratch, StreamView stream);

}  // namespace griffin::nn::cuda
