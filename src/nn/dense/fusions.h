/// The small operators around a product of one row, which its kernel can do on the way. Each would
/// otherwise be a launch of its own, and take as long as a small product.
#pragma once

#include <cstdint>

#include "nn/common/columns.h"

namespace griffin::nn {

/// RMSNorm of the input.
struct FusedNorm {
  const void* weight = nullptr;  ///< K adjacent elements, aligned like a matrix. Null for no norm.
  float eps = 0;
};

/// A paged cache, with strides in elements.
struct FusedCache {
  void* data = nullptr;
  std::int64_t block_stride = 0;
  std::int64_t slot_stride = 0;
  std::int64_t head_stride = 0;
  std::int64_t element_stride = 0;
};

/// The results are the heads of q, then of k, then of v. The first two kinds are turned by RoPE, in
/// halves, and the last two are appended to the caches.
struct FusedHeads {
  int head_dim = 0;  ///< Even. Zero if the results are not heads.
  int heads = 0;
  int kv_heads = 0;
  const float* frequencies = nullptr;  ///< head_dim / 2 of them. Null for no RoPE.
  float scale = 1;
  IntegerColumn position{};
  IntegerColumn slot{};
  int block_size = 0;
  int capacity = 0;  ///< In slots.
  FusedCache keys{};
  FusedCache values{};
};

struct Fusions {
  FusedNorm norm{};
  FusedHeads heads{};  ///< With no activation and no residual.
};

}  // namespace griffin::nn
