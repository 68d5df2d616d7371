#include "models/engine/requests.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/fail.h"

namespace griffin::models {
namespace {

Sampling sampling_from(std::string_view name, const GenerateOptions& options) {
  const bool filters = options.top_p || options.top_k || options.min_p;
  const std::int64_t top_k = options.top_k.value_or(0);
  Sampling sampling{.temperature = options.temperature.value_or(filters ? 1 : 0),
                    .top_k = static_cast<std::int32_t>(std::min<std::int64_t>(top_k, INT32_MAX)),
                    .top_p = options.top_p.value_or(1),
                    .min_p = options.min_p.value_or(0),
                    .repetition_penalty = options.repetition_penalty};
  if (sampling.temperature < 0 || !std::isfinite(sampling.temperature)) {
    core::fail(name, "temperature is {}, but must be finite and not negative",
               sampling.temperature);
  }
  if (top_k < 0) core::fail(name, "top_k is {}, which is negative", top_k);
  if (!(sampling.top_p > 0 && sampling.top_p <= 1)) {
    core::fail(name, "top_p is {}, but must be above 0 and at most 1", sampling.top_p);
  }
  if (!(sampling.min_p >= 0 && sampling.min_p <= 1)) {
    core::fail(name, "min_p is {}, but must be from 0 to 1", sampling.min_p);
  }
  if (sampling.repetition_penalty <= 0 || !std::isfinite(sampling.repetition_penalty)) {
    core::fail(name, "repetition_penalty is {}, but must be positive and finite",
               sampling.repetition_penalty);
  }
  if (options.seed) {
    sampling.seed = *options.seed;
  } else if (sampling.temperature > 0) {
    std::random_device source;
    sampling.seed = std::uniform_int_distribution<std::uint64_t>{}(source);
  }
  return sampling;
}

void check_vocabulary(std::string_view name, std::span<const Token> tokens, const ModelInfo& info) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] >= 0 && tokens[i] < info.vocabulary_size) continue;
    core::fail(name, "token {} at index {} is outside the vocabulary of {}", tokens[i], i,
               info.vocabulary_size);
  }
}

}  // namespace

void check_tokens(std::string_view name, std::string_view what, std::span<const Token> tokens,
                  const ModelInfo& info) {
  if (std::ssize(tokens) > info.max_context) {
    core::fail(name, "{} has {} tokens, but max_context is {}", what, tokens.size(),
               info.max_context);
  }
  check_vocabulary(name, tokens, info);
}

std::shared_ptr<Sequence> sequence_to_generate(std::string_view name, std::span<const Token> prompt,
                                               const GenerateOptions& options,
                                               const ModelInfo& info) {
  if (prompt.empty()) core::fail(name, "the prompt has no tokens");
  check_tokens(name, "the prompt", prompt, info);
  if (options.max_new_tokens < 0) {
    core::fail(name, "max_new_tokens is {}, which is negative", options.max_new_tokens);
  }
  const std::int64_t length = std::ssize(prompt);
  // The last token never enters the KV cache, so even a prompt that fills the context gets one.
  const std::int64_t room = std::max<std::int64_t>(info.max_context - length, 1);
  Sequence sequence{.name = std::string(name),
                    .tokens = {prompt.begin(), prompt.end()},
                    .first_output = length - 1,
                    .last_output = length - 2 + std::min(options.max_new_tokens, room),
                    .reason_at_last = room < options.max_new_tokens ? FinishReason::context_full
                                                                    : FinishReason::max_new_tokens,
                    .sampling = sampling_from(name, options),
                    .end_tokens = info.end_tokens,
                    .wants_log_probabilities = options.log_probabilities};
  std::ranges::copy(options.end_tokens, std::back_inserter(sequence.end_tokens));
  return std::make_shared<Sequence>(std::move(sequence));
}

std::shared_ptr<Sequence> sequence_to_score(std::string_view name, const Continuation& continuation,
                                            const ModelInfo& info) {
  if (continuation.context.empty()) core::fail(name, "the context has no tokens");
  std::vector<Token> tokens = continuation.context;
  std::ranges::copy(continuation.tokens, std::back_inserter(tokens));
  const std::int64_t length = std::ssize(tokens);
  if (length - 1 > info.max_context) {  // The last token is scored, but not run.
    core::fail(name, "the context and its continuation have {} tokens, but max_context is {}",
               length, info.max_context);
  }
  check_vocabulary(name, tokens, info);
  return std::make_shared<Sequence>(Sequence{.name = std::string(name),
                                             .task = Task::score,
                                             .tokens = std::move(tokens),
                                             .first_output = std::ssize(continuation.context) - 1,
                                             .last_output = length - 2});
}

std::shared_ptr<Sequence> sequence_for_logits(std::string_view name, std::span<const Token> tokens,
                                              const ModelInfo& info) {
  check_tokens(name, "the prompt", tokens, info);
  return std::make_shared<Sequence>(Sequence{.name = std::string(name),
                                             .task = Task::logits,
                                             .tokens = {tokens.begin(), tokens.end()},
                                             .last_output = std::ssize(tokens) - 1});
}

}  // namespace griffin::models
