#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "griffin/models.h"
#include "models/engine/upload.h"
#include "models/run/forward.h"

namespace griffin::models {

/// The inputs of the next decode step, on the model's device.
struct Cursor {
  Token* token;
  std::int32_t* position;
  std::int32_t* length;  ///< Of the sequence, with that token.
};

/// Runs the forward pass on one sequence: it owns the KV cache, the activations and the batch's
/// arrays. Its work is queued on the stream. The weights and the stream must outlive it.
class Runner {
 public:
  Runner(const Weights& weights, DType dtype, std::int64_t context, const Stream& stream);

  [[nodiscard]] const Stream& stream() const { return stream_; }
  [[nodiscard]] std::int64_t chunk_size() const { return activations_.max_tokens; }

  /// Waits for the stream. If that is interrupted, the work stays queued.
  void wait(std::string_view operation) const;

  /// Starts a call, once any work that an interrupted one left on the stream is done.
  void begin(std::string_view operation);

  /// Runs a chunk of tokens that follow the first `position` of the KV cache, and returns the
  /// hidden states of the last `outputs`. The stream must be idle.
  ConstTensorView prefill(std::span<const Token> tokens, std::int64_t position,
                          std::int64_t outputs);

  /// Runs the token at the cursor. Nothing that it queues depends on the token or its position.
  ConstTensorView decode_step();
  [[nodiscard]] Cursor cursor();

  ConstTensorView logits(const ConstTensorView& hidden_states, core::Range rows = {0, 1});

 private:
  ConstTensorView run(std::int64_t size, std::int64_t max_kv_length, std::int64_t outputs);

  const Weights& weights_;
  const Stream& stream_;
  KvCache cache_;
  Activations activations_;
  Upload<std::int32_t> inputs_;  ///< A chunk's tokens, then their positions, then the length.
};

}  // namespace griffin::models
