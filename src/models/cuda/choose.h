#pragma once

#include <cstdint>

#include "models/sampling.h"
#include "models/transformer.h"

namespace griffin::models {

/// All that changes from step to step is behind pointers, so one graph serves every step.
struct Choice {
  const void* logits;  ///< Aligned to 16 bytes, and readable up to the next multiple of that.
  DType dtype;
  std::int32_t vocabulary;
  const Sampling* sampling;
  Cursor cursor;
  Token* results;  ///< Two, in pinned memory. A token goes to the parity of its position.
};

/// Chooses the next token and moves the cursor on to it, on the current device.
void choose_on_gpu(const Choice& choice, StreamView stream);

}  // namespace griffin::models
