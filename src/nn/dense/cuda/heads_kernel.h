#pragma once

#include <string_view>

#include "griffin/stream.h"
#include "nn/common/matrix.h"
#include "nn/dense/fusions.h"

namespace griffin::nn::cuda {

/// Every head, in the caches too, is whole aligned packs. So are the norms' weights.
struct HeadsJob {
  ConstMatrix x;
  Matrix out;  ///< May be `x`.
  FusedHeads heads;
  FusedNorm q_norm{};
  FusedNorm k_norm{};
};

/// A thread takes a pack of each half of a head, and a head fits a warp.
inline bool takes_heads(std::int64_t head_dim, DType dtype) {
  const std::int64_t bytes = head_dim * element_size(dtype);
  return bytes % (2 * kVectorBytes) == 0 && bytes <= 32 * 2 * kVectorBytes;
}

void prepare_heads(std::string_view operation, Device gpu, const HeadsJob& job, StreamView stream);

}  // namespace griffin::nn::cuda
