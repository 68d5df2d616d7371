#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "griffin/models.h"
#include "models/engine/upload.h"
#include "models/io/sentence_modules.h"
#include "models/run/forward.h"

namespace griffin::models {

struct EncoderInput {
  std::span<const Token> tokens;
  std::span<const Token> types{};  ///< Empty means zeros.
};

/// Runs an encoder on checked texts, in ragged batches. It owns the activations. The weights and
/// the stream must outlive it.
class Embedder {
 public:
  Embedder(const Weights& weights, Types types, SentenceModules modules, std::int64_t max_length,
           const Stream& stream);

  /// A row for each text.
  std::vector<float> embed(std::string_view operation, std::span<const EncoderInput> texts);

  /// A cross-encoder's score for each.
  std::vector<float> score(std::string_view operation, std::span<const EncoderInput> texts);

 private:
  /// A row for each text, with the poolings side by side.
  std::vector<float> pool_all(std::string_view operation, std::span<const EncoderInput> texts,
                              std::span<const nn::Pooling> poolings);

  /// Sends as many of the texts as fit one batch.
  EncoderBatch send_batch(std::span<const EncoderInput> texts);

  const Weights& weights_;
  const Stream& stream_;
  SentenceModules modules_;
  Activations activations_;
  Upload<std::int32_t> inputs_;  ///< Tokens, positions, types and starts, each `max_tokens` apart.
  Matrix pooled_;
};

}  // namespace griffin::models
