/// The element-wise vector code, compiled once for each instruction set.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/float16.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn::elementwise {

/// Elements that are widened, computed and rounded while they are in L1.
inline constexpr std::int64_t kTile = 2048;

/// Shares start on separate cache lines.
inline constexpr std::int64_t kGranule = 32;

/// Spans need no alignment, and `out` may be an input.
struct CpuKernels {
  std::string_view target;

  /// After writing `past_caches`, the caller must call hwy::FlushStream.
  void (*map)(Function function, const float* x, const float* y, std::int64_t count, float* out,
              bool past_caches);

  /// It converts in registers, so that the arithmetic overlaps the waits for memory.
  void (*map_bfloat16)(Function function, const core::BFloat16* x, const core::BFloat16* y,
                       std::int64_t count, core::BFloat16* out);

  /// An addition has too little arithmetic to repay passes that convert.
  void (*add_float16)(const core::Float16* x, const core::Float16* y, std::int64_t count,
                      core::Float16* out);

  /// Turns each pair (x[i], x[half + i]).
  void (*rotate)(const float* x, const float* sines, const float* cosines, std::int64_t half,
                 float* out);

  /// Turns each pair (x[2i], x[2i + 1]).
  void (*rotate_interleaved)(const float* x, const float* sines, const float* cosines,
                             std::int64_t pairs, float* out);
};

/// For the best instruction set that this processor has.
const CpuKernels& cpu_kernels();

}  // namespace griffin::nn::elementwise
