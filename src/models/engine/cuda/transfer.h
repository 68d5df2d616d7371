#pragma once

#include <cstdint>

#include "griffin/stream.h"

namespace griffin::models {

/// The pinned memory has two slots, so that the host can write one step while the GPU runs another.
/// Which one a step uses is on the device, so one graph serves both.
struct Transfer {
  const std::int32_t* host_inputs[2];
  std::int32_t* host_results[2];
  std::int32_t* slot;
  std::int32_t* inputs;
  const std::int32_t* results;
  std::int64_t input_words;  ///< A multiple of 4.
  std::int64_t token_words;  ///< These first ones may refer to the last step's tokens.
  std::int64_t result_words;
};

// They start and end a step, on the current device.
void fetch_inputs(const Transfer& transfer, StreamView stream);
void send_results(const Transfer& transfer, StreamView stream);

}  // namespace griffin::models
