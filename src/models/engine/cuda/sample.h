#pragma once

#include <cstdint>

#include "models/engine/runner.h"
#include "models/engine/sampling.h"

namespace griffin::models {

/// All that changes from step to step is behind pointers, so one graph serves every step.
struct SampleJob {
  const void* logits;  ///< Aligned to 16 bytes, and readable up to the next multiple of that.
  DType dtype;
  std::int32_t vocabulary;
  const Sampling* sampling;
  Cursor cursor;
  Token* results;  ///< A double buffer in pinned memory: a token goes to slot position % 2.
};

/// Samples the next token and advances the cursor to it, on the current device.
void sample_on_gpu(const SampleJob& job, StreamView stream);

}  // namespace griffin::models
