/// The forward passes, on the public operators. They have no state: they write only to the KV cache
/// and the activations that they are given. On a GPU they only queue work, so a CUDA graph can
/// capture them.
#pragma once

#include <cstdint>

#include "models/run/activations.h"
#include "models/run/kv_cache.h"
#include "models/run/weights.h"

namespace griffin::models {

/// Which tokens are whose: `query_starts` and `max_queries` of `nn::paged_attention`.
struct Queries {
  ConstTensorView starts;
  std::int64_t most;
};

/// The next tokens of some sequences, whose earlier tokens are in the KV cache. The views are int32
/// on the model's device, so one graph serves every batch of a shape. They are final, in the sense
/// of `nn::RaggedAttentionOptions`.
struct Batch {
  ConstTensorView tokens;  ///< At most the activations' `max_tokens`.
  ConstTensorView positions;
  ConstTensorView slots;
  Queries queries;
  ConstTensorView key_lengths;
  ConstTensorView block_table;

  /// The tokens that need a hidden state, which end their sequences. The others skip most of the
  /// last layer.
  ConstTensorView output_rows;
  Queries outputs;

  bool is_lone_start = false;  ///< Whether it is one sequence, from its first token.
};

/// Appends the batch to the KV cache, and returns the final hidden states, [outputs, hidden]. They
/// lie in `activations`, until the next pass.
ConstTensorView forward(const Weights& weights, const Batch& batch, KvCache& cache,
                        Activations& activations, StreamView stream);

/// The [rows, vocabulary] logits of up to `max_logit_rows` hidden states. They lie in `activations`
/// until the next call, and each row is padded to `padded_vocabulary`.
ConstTensorView compute_logits(const Weights& weights, const ConstTensorView& hidden_states,
                               Activations& activations, StreamView stream);

/// Whole texts, one after another.
struct EncoderBatch {
  ConstTensorView tokens;
  ConstTensorView positions;
  ConstTensorView types;
  Queries queries;
};

/// An encoder's final hidden states, [tokens, hidden]. They lie in `activations`.
ConstTensorView encode(const Weights& weights, const EncoderBatch& batch, Activations& activations,
                       StreamView stream);

}  // namespace griffin::models
