/// What the operators ask of the CPU. Arguments have been checked, and outputs are not empty.
#pragma once

#include "core/tuning/case.h"
#include "griffin/buffer.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cpu {

std::int64_t gemm_scratch_size(const GemmShape& shape, const tuning::Values& tuned);
void run_gemm(const Gemm& gemm, const tuning::Values& tuned, std::byte* scratch);

/// What `run_gemm` makes of `tuned`.
tuning::Values gemm_values(const GemmShape& shape, const tuning::Values& tuned);

/// `weight` in WeightLayout::panels, and still of its own type. It may be empty.
Buffer pack_panels(const ConstMatrix& weight);

void copy_strided(const ConstTensorView& source, const TensorView& destination);

}  // namespace griffin::nn::cpu
