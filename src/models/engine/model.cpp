#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "griffin/models.h"
#include "models/engine/requests.h"
#include "models/engine/state.h"
#include "models/io/gguf.h"

namespace griffin::models {
namespace {

constexpr std::string_view kGenerate = "generate";

using Sequences = std::vector<std::shared_ptr<Sequence>>;

std::string name_of(std::string_view operation, std::string_view item, std::size_t index) {
  core::check_interrupt();  // There may be millions.
  return fmt::format("{}: {} {}", operation, item, index);
}

/// Runs the sequences to their ends, and passes each update to `receive`. If it throws, the inbox
/// goes, and they with it.
template <class BeforeStep, class Receive>
void run_all(Runner& runner, const Sequences& sequences, const std::shared_ptr<Inbox>& inbox,
             const BeforeStep& before_step, const Receive& receive) {
  for (const auto& sequence : sequences) {
    sequence->inbox = inbox;
    runner.scheduler().add(sequence);
  }
  for (std::size_t left = sequences.size(); left > 0;) {
    before_step();
    if (inbox->updates.empty()) runner.step();
    for (const Update& update : std::exchange(inbox->updates, {})) {
      receive(update);
      if (update.finish_reason) --left;
    }
  }
}

/// A sequence's id is its index among the requests.
void generate_all(Runner& runner, std::span<const Request> requests, const Sequences& sequences,
                  std::span<Generation> results,
                  const std::function<void(std::int64_t, const Generation&)>& on_finish) {
  Sequences stoppable;
  std::ranges::copy_if(sequences, std::back_inserter(stoppable), [&](const auto& sequence) {
    return requests[sequence->id].options.should_stop != nullptr;
  });
  const auto ask_to_stop = [&] {
    std::erase_if(stoppable, [&](const auto& sequence) {
      if (!sequence->has_ended && requests[sequence->id].options.should_stop()) {
        runner.scheduler().end(*sequence, {.finish_reason = FinishReason::cancelled});
      }
      return sequence->has_ended;
    });
  };
  run_all(runner, sequences, std::make_shared<Inbox>(), ask_to_stop, [&](const Update& update) {
    Generation& result = results[update.request];
    const auto& on_token = requests[update.request].options.on_token;
    if (update.token) result.tokens.push_back(*update.token);
    if (update.log_probability) result.log_probabilities.push_back(*update.log_probability);
    if (update.token && on_token) on_token(*update.token);
    if (!update.finish_reason) return;
    result.finish_reason = *update.finish_reason;
    result.error = update.error;
    if (on_finish) on_finish(update.request, result);
  });
}

void check_text(std::string_view name, const EncoderInput& text, const ModelState& state) {
  if (text.tokens.empty()) core::fail(name, "it has no tokens");
  check_tokens(name, "it", text.tokens, state.info());
  if (!text.types.empty() && text.types.size() != text.tokens.size()) {
    core::fail(name, "it has {} types for {} tokens", text.types.size(), text.tokens.size());
  }
  const std::int64_t types = state.architecture().token_types;
  for (const Token type : text.types) {
    if (type < 0 || type >= types)
      core::fail(name, "it has type {}, but type_vocab_size is {}", type, types);
  }
}

}  // namespace

void check_config(const std::filesystem::path& folder) { static_cast<void>(Configs(folder)); }

std::string gguf_metadata(const std::filesystem::path& path) {
  return read_gguf_metadata(find_gguf(path).value_or(path));
}

Model::Model(const std::filesystem::path& folder, const LoadOptions& options)
    : state_(std::make_shared<ModelState>(folder, Configs(folder), options)) {}

Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

const ModelInfo& Model::info() const { return state_->info(); }

CacheUsage Model::cache_usage() {
  constexpr std::string_view kCacheUsage = "cache_usage";
  if (state_->architecture().is_encoder) return {};
  const auto turn = state_->take_turn(kCacheUsage);
  return state_->runner(kCacheUsage).usage();
}

std::vector<float> Model::logits(std::span<const Token> tokens) {
  constexpr std::string_view kLogits = "logits";
  Runner& runner = state_->runner(kLogits);
  const Sequences sequences{sequence_for_logits(kLogits, tokens, info())};
  const auto turn = state_->take_turn(kLogits);
  const auto inbox = std::make_shared<Inbox>();
  // Reserved, not zeroed: it may take gigabytes, and zeroing those could not be interrupted.
  inbox->logits.reserve(tokens.size() * info().vocabulary_size);
  run_all(
      runner, sequences, inbox, [] {},
      [](const Update& update) {
        if (update.error) throw Error(*update.error);
      });
  return std::move(inbox->logits);
}

std::vector<Token> Model::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  Generation result = complete(prompt, options);
  if (result.finish_reason == FinishReason::context_full) {
    core::warn(fmt::format("{}: the text was cut short, since the context of {} tokens is full",
                           kGenerate, info().max_context));
  }
  return std::move(result.tokens);
}

Generation Model::complete(std::span<const Token> prompt, const GenerateOptions& options) {
  Runner& runner = state_->runner(kGenerate);
  const Sequences sequences{sequence_to_generate(kGenerate, prompt, options, info())};
  const Request request{{}, options};
  Generation result;
  const auto turn = state_->take_turn(kGenerate);
  generate_all(runner, {&request, 1}, sequences, {&result, 1}, {});
  if (result.error) throw Error(*result.error);
  return result;
}

std::vector<Generation> Model::generate_batch(
    std::span<const Request> requests,
    const std::function<void(std::int64_t, const Generation&)>& on_finish) {
  constexpr std::string_view kGenerateBatch = "generate_batch";
  Runner& runner = state_->runner(kGenerateBatch);
  std::vector<Generation> results(requests.size());
  Sequences sequences;
  for (std::int64_t i = 0; i < std::ssize(requests); ++i) {
    try {
      sequences.push_back(sequence_to_generate(name_of(kGenerateBatch, "request", i),
                                               requests[i].prompt, requests[i].options, info()));
      sequences.back()->id = i;
    } catch (const Error& error) {
      results[i].finish_reason = FinishReason::failed;
      results[i].error = error;
      if (on_finish) on_finish(i, results[i]);
    }
  }
  const auto turn = state_->take_turn(kGenerateBatch);
  generate_all(runner, requests, sequences, results, on_finish);
  return results;
}

std::vector<Score> Model::score(std::span<const Continuation> continuations) {
  constexpr std::string_view kScore = "score";
  Runner& runner = state_->runner(kScore);
  Sequences sequences;
  for (std::int64_t i = 0; i < std::ssize(continuations); ++i) {
    sequences.push_back(sequence_to_score(name_of(kScore, "request", i), continuations[i], info()));
    sequences.back()->id = i;
  }
  // Those that start alike run together, while their blocks are still in the cache.
  std::ranges::stable_sort(
      sequences, [](const auto& left, const auto& right) { return left->tokens < right->tokens; });
  std::vector<Score> scores(continuations.size());
  const auto turn = state_->take_turn(kScore);
  run_all(
      runner, sequences, std::make_shared<Inbox>(), [] {},
      [&](const Update& update) {
        if (update.error) throw Error(*update.error);
        if (!update.log_probability) return;
        Score& score = scores[update.request];
        score.is_greedy &=
            update.token == continuations[update.request].tokens[score.log_probabilities.size()];
        score.log_probabilities.push_back(*update.log_probability);
        score.log_likelihood += *update.log_probability;
      });
  return scores;
}

std::vector<float> Model::embed(std::span<const std::vector<Token>> texts) {
  constexpr std::string_view kEmbed = "embed";
  Embedder& embedder = state_->embedder(kEmbed);
  std::vector<EncoderInput> inputs;
  for (const std::vector<Token>& tokens : texts) {
    check_text(name_of(kEmbed, "text", inputs.size()), {tokens}, *state_);
    inputs.push_back({tokens});
  }
  const auto turn = state_->take_turn(kEmbed);
  return embedder.embed(kEmbed, inputs);
}

std::vector<Ranked> Model::rank(std::span<const TextPair> pairs) {
  constexpr std::string_view kRank = "rank";
  Embedder& embedder = state_->embedder(kRank);
  if (state_->architecture().names.classifier.empty()) {
    core::fail(ErrorCode::unsupported, kRank,
               "it needs a cross-encoder, which classifies with one label; with this model, "
               "compare what embed gives");
  }
  std::vector<EncoderInput> inputs;
  for (const auto& [tokens, types] : pairs) {
    check_text(name_of(kRank, "text", inputs.size()), {tokens, types}, *state_);
    inputs.push_back({tokens, types});
  }
  const auto turn = state_->take_turn(kRank);
  std::vector<Ranked> ranking;
  for (const float score : embedder.score(kRank, inputs))
    ranking.push_back({std::ssize(ranking), score});
  std::ranges::stable_sort(ranking, std::greater{}, &Ranked::score);
  return ranking;
}

}  // namespace griffin::models
