/// The cost model that chooses among Hopper's three GEMM kernels and their plans. It is plain host
/// code. `griffin bench plans` measures how near its choices come to the best.
#pragma once

#include <variant>
#include <vector>

#include "nn/dense/cuda/hopper/fitted_plan.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn::hopper {

/// The GEMV has nothing to choose.
struct GemvPlan {};

using Choice = std::variant<GemvPlan, Plan, FittedPlan>;

struct Candidate {
  Choice choice;
  double nanoseconds = 0;  ///< Expected, in a stream of products whose weights are not in L2.
};

/// The fastest first. `shape` passes `can_serve`, and has no size of zero.
std::vector<Candidate> rank_candidates(const GemmShape& shape, WeightLayout layout,
                                       const Capacity& capacity);

/// The first of those. Recent choices are remembered.
Candidate choose_kernel(const GemmShape& shape, WeightLayout layout, const Capacity& capacity);

/// Whether the product is of the class where cuBLASLt's first suggestion beats the `best`: short
/// plain ones that fill the GPU, and that no plan brings near the tensor cores' or the memory's
/// bound.
bool loses_to_cublaslt(const GemmShape& shape, const Candidate& best, const Capacity& capacity);

}  // namespace griffin::nn::hopper
