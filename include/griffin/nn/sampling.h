/// From rows of logits to tokens and their probabilities. griffin/nn.h has the rules that all
/// share.
#pragma once

#include <cstdint>
#include <optional>

#include "griffin/buffer.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// What `sample` gives for a row that holds a NaN or plus infinity, or no finite value.
inline constexpr std::int32_t kNoToken = -1;

/// Settings a row: each is [rows] on the device of the logits, and a captured graph reads it on
/// each replay. Numbers are float32, and integers int32 or int64. They apply in transformers'
/// order: the penalty, the temperature, top-k, top-p and min-p. Tokens that tie at a limit are all
/// kept.
struct SampleOptions {
  /// A row's draw depends on its seed and its offset alone. Without seeds, every row takes its
  /// likeliest token, the first among equals, and only the penalty may be given.
  std::optional<ConstTensorView> seeds{};
  std::optional<ConstTensorView> offsets{};  ///< Such as the token's position. The default is 0.

  /// The default is 1. A row whose temperature is not positive takes its likeliest token.
  std::optional<ConstTensorView> temperature{};
  std::optional<ConstTensorView> top_k{};  ///< Keeps that many tokens, or all if it is below 1.
  /// Keeps the fewest likeliest tokens whose probabilities add up to this.
  std::optional<ConstTensorView> top_p{};
  /// Keeps the tokens that have at least this share of the likeliest one's probability.
  std::optional<ConstTensorView> min_p{};

  /// Divides the positive logits of a row's history, and multiplies the negative ones. It needs
  /// the next two.
  std::optional<ConstTensorView> repetition_penalty{};
  /// The tokens of all rows, one row after another. Those outside the vocabulary are ignored.
  std::optional<ConstTensorView> history{};
  /// [rows + 1]: where each row's history starts. The values are clamped.
  std::optional<ConstTensorView> history_starts{};
};

/// Draws a token from the softmax of each row. logits: [rows, vocabulary]; out: int32 [rows].
void sample(const ConstTensorView& logits, const TensorView& out, const SampleOptions& options = {},
            const Workspace& workspace = {}, StreamView stream = {});

/// The bytes of workspace that serve `sample` for up to these sizes.
std::int64_t sample_workspace_size(std::int64_t rows, std::int64_t vocabulary, Device device);

/// out[i] = log(softmax(logits[i])[tokens[i]]), or NaN for a token outside the vocabulary.
/// logits: [rows, vocabulary]; tokens: int32 or int64 [rows]; out: float32 [rows].
void log_probabilities(const ConstTensorView& logits, const ConstTensorView& tokens,
                       const TensorView& out, StreamView stream = {});

}  // namespace griffin::nn
