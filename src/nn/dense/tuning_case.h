/// Products as the tuning file knows them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/tuning/case.h"
#include "nn/dense/gemm.h"

namespace griffin::nn {

/// Plain, with an activation, and with a gate.
std::span<const tuning::Kernel> gemm_kernels();

tuning::Case case_of(const GemmShape& shape, WeightLayout layout);

/// Every activation is tuned as GELU.
GemmShape shape_of(const tuning::Case& product);

/// A product of that case, whose operands have no memory yet.
Gemm blank_gemm(std::string_view operation, Device device, const tuning::Case& product);

/// How `run_gemm` would go about a product that is not empty. Its operands need no memory.
tuning::Choice gemm_choice(const Gemm& gemm);

/// The products of the dense operator `name`, in each form of its weights that is tuned apart.
/// Checks its arguments, which are those of `tuning_advice`.
std::vector<tuning::Case> cases_of(std::string_view operation, std::string_view name,
                                   const GemmShape& first, Device device);

}  // namespace griffin::nn
