/// Griffin's own GEMMs for Hopper.
#pragma once

#include <limits>

#include "nn/dense/cuda/hopper/cost.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::hopper {

/// On the current device, for a shape that passes `can_serve` and has no size of zero. Clusters
/// of four fit on only about 120 of 132 SMs. Those beyond that, or beyond `most_large_clusters`,
/// each run as two clusters of two, in a concurrent launch. The results are the same.
/// GRIFFIN_CHECK=1 and Nsight Compute serialise the two launches, which doubles the time.
void run_gemm(const Gemm& gemm, const Plan& plan, StreamView stream,
              int most_large_clusters = std::numeric_limits<int>::max());

/// Likewise for a valid plan, and weights that are WeightLayout::out_in.
void run_gemm(const Gemm& gemm, const FittedPlan& plan, StreamView stream);

/// Of the current device, which is `device`.
const Capacity& capacity_of(std::string_view operation, Device device);

/// As `run_gemm`, for a product that passes `cuda::suits_gemv` and `can_address`, on at most
/// `processors` blocks.
void run_gemv(const Gemm& gemm, int processors, StreamView stream);

/// By whichever of the three it names.
void run_choice(const Gemm& gemm, const Choice& choice, int processors, StreamView stream);

}  // namespace griffin::nn::hopper
