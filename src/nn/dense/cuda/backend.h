/// What the operators ask of a GPU. Arguments have been checked, and outputs are not empty.
#pragma once

#include "core/tuning/values.h"
#include "nn/dense/cuda/hopper/cost.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::knob {

/// Which of the algorithms that cuBLASLt suggests, in place of Griffin's own kernel.
inline constexpr tuning::Knob kCublaslt{"cublaslt", 1, 8};

}  // namespace griffin::nn::knob

namespace griffin::nn::cuda {

std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape,
                               const tuning::Values& tuned);
bool run_gemm(const Gemm& gemm, const tuning::Values& tuned, std::byte* scratch, StreamView stream);

/// What `run_gemm` makes of `tuned`.
tuning::Values gemm_values(const Gemm& gemm, const tuning::Values& tuned);

/// What the cost model chooses from, the fastest first. There are none off Hopper.
std::vector<hopper::Candidate> hopper_candidates(const Gemm& gemm);

}  // namespace griffin::nn::cuda
