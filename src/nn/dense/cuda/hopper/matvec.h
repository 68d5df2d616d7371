/// The product of one row with final weights, as in a step that decodes one sequence.
#pragma once

#include "nn/dense/fusions.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::hopper {

bool has_matvec(std::string_view operation, Device gpu, const GemmShape& shape);

/// The weights are dense and final. It may start the next kernel before those ahead of it have
/// ended.
void run_matvec(const Gemm& gemm, const Fusions& fusions, StreamView stream);

}  // namespace griffin::nn::hopper
