/// The forward pass, on the public operators. It has no state: it writes only to the KV cache and
/// the activations that it is given. On a GPU it only queues work, so a CUDA graph can capture it.
#pragma once

#include <cstdint>

#include "models/run/activations.h"
#include "models/run/kv_cache.h"
#include "models/run/weights.h"

namespace griffin::models {

/// The next tokens of a sequence whose earlier tokens are in the KV cache. The pointers are on the
/// model's device, so one graph serves every position.
struct Batch {
  std::int64_t size;              ///< At most the activations' `max_tokens`.
  const std::int32_t* tokens;     ///< [size]
  const std::int32_t* positions;  ///< [size], consecutive.
  const std::int32_t* kv_length;  ///< The sequence's length, with these tokens.
  std::int64_t max_kv_length;     ///< A bound on that, known to the host.
  /// How many of the last tokens need a hidden state. The others skip most of the last layer.
  std::int64_t outputs;
};

/// Appends the batch to the KV cache, and returns the final hidden states, [outputs, hidden]. They
/// lie in `activations`, until the next pass.
ConstTensorView forward(const Weights& weights, const Batch& batch, KvCache& cache,
                        Activations& activations, StreamView stream);

/// The [rows, vocabulary] logits of up to kMostLogitRows rows of `hidden_states`. They lie in
/// `activations` until the next call, and each row is padded to `padded_vocabulary`.
ConstTensorView compute_logits(const Weights& weights, const ConstTensorView& hidden_states,
                               core::Range rows, Activations& activations, StreamView stream);

}  // namespace griffin::models
