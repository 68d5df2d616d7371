/// Many GEMMs of one shape in one launch: cuBLASLt's strided batch.
#pragma once

#include <span>

#include "nn/common/broadcast.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cuda {

/// cuBLASLt's kernels lay a batch along the grid's z, which is no longer than this.
inline constexpr std::int64_t kLargestBatch = 65535;

/// Whether cuBLASLt is present, and GEMMs like this one are too small for a launch each.
bool suits_batched_gemm(const Gemm& gemm);

/// `first` has no epilogue, bias or residual. The strides keep its alignment, and none is negative.
/// `scratch` may be empty.
void run_batched_gemm(const Gemm& first, const Axis& batch, std::span<std::byte> scratch,
                      StreamView stream);

}  // namespace griffin::nn::cuda
