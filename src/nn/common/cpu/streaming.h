#pragma once

#include <cstdint>

#include "nn/common/matrix.h"

namespace griffin::nn::cpu {

/// Whether a result is written straight to memory, as spans::stream does for float32 alone. Not if
/// it replaces the input `x` or `y`, whose lines are in the cache already.
inline bool is_worth_streaming(const Matrix& out, const void* x, const void* y) {
  constexpr std::int64_t kMostCachedBytes = 32 << 20;
  // Shorter rows would leave too many cache lines half written.
  constexpr std::int64_t kLeastColumns = 256;
  return out.data != x && out.data != y && out.dtype == DType::float32 &&
         out.columns >= kLeastColumns &&
         out.rows * out.columns * element_size(out.dtype) > kMostCachedBytes;
}

}  // namespace griffin::nn::cpu
