/// The GEMM for bfloat16 weights on processors with AMX or AVX-512 BF16.
#pragma once

#include <cstddef>

#include "nn/common/cpu/pair_product.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cpu {

/// Null if the product is left to FMA. For packed weights it does not depend on the rows, so
/// that a token's result does not either.
const PairMultiplier* multiplier_for(DType input_dtype, std::int64_t rows, const Weight& weight);

/// `scratch` has a PairScratch for each thread.
void run_pair_gemm(const Gemm& gemm, const PairMultiplier& multiplier, int threads,
                   std::byte* scratch);

}  // namespace griffin::nn::cpu
