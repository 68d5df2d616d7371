/// Language models and text encoders from Hugging Face folders and GGUF files, on token ids.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "griffin/device.h"
#include "griffin/error.h"
#include "griffin/nn/quantization.h"
#include "griffin/tensor.h"

namespace griffin::models {

using Token = std::int32_t;

struct LoadOptions {
  Device device = Device::cpu();
  /// Of the weights. Empty means the type that the checkpoint stores. On a GPU the activations and
  /// the KV cache have it too; on the CPU they are float32.
  std::optional<DType> dtype{};
  /// The most tokens of one sequence. The default is the model's own limit, or what the KV cache
  /// may hold if that is less.
  std::optional<std::int64_t> max_context{};

  /// The KV cache grows as needed, up to this share of the memory that the weights leave free.
  double cache_share = 0.8;
  /// A limit in tokens, in place of that share.
  std::optional<std::int64_t> max_cache_tokens{};
  /// The most requests that run at once. The others wait.
  std::int64_t max_batch = 256;
  /// Whether a prompt uses the cached keys and values of another that starts the same way.
  bool reuse_prefixes = true;

  /// Quantises the linear layers and the token embeddings as they are read. With int4 the head is
  /// int8. A checkpoint that is quantised already is refused.
  std::optional<nn::QuantizeOptions> quantize{};
};

struct GenerateOptions {
  std::int64_t max_new_tokens = 256;
  /// Zero takes the likeliest token. That is the default, unless `top_p`, `top_k` or `min_p` is
  /// given: then it is 1.
  std::optional<float> temperature{};
  /// Samples from the fewest likeliest tokens whose probabilities add up to this.
  std::optional<float> top_p{};
  /// Makes sampling repeatable. The default is random.
  std::optional<std::uint64_t> seed{};

  /// Receives each token as it is sampled. It may throw, but not use the model.
  std::function<void(Token)> on_token{};
  /// Asked before each token and each chunk of the prompt. It too may not use the model.
  std::function<bool()> should_stop{};

  /// More end tokens, besides the model's own.
  std::vector<Token> end_tokens{};

  /// Samples from this many likeliest tokens. Zero is all of them.
  std::optional<std::int64_t> top_k{};
  /// Samples from the tokens that have at least this share of the likeliest one's probability.
  std::optional<float> min_p{};
  /// Above 1, it makes the tokens of the prompt and of the text so far less likely.
  float repetition_penalty = 1;
  /// Asks for each token's log-probability under the model, before any of these settings.
  bool log_probabilities = false;
};

struct Request {
  std::vector<Token> prompt;
  GenerateOptions options{};
};

enum class FinishReason : std::uint8_t {
  end_token,  ///< It is the last of the tokens.
  max_new_tokens,
  context_full,
  cancelled,  ///< By `should_stop` or `Engine::cancel`.
  failed,
};

struct Generation {
  std::vector<Token> tokens;
  std::vector<float> log_probabilities;  ///< Empty unless they were asked for.
  FinishReason finish_reason = FinishReason::max_new_tokens;
  std::optional<Error> error;  ///< Why it failed.
};

struct Continuation {
  std::vector<Token> context;
  std::vector<Token> tokens;
};

struct Score {
  double log_likelihood = 0;  ///< The sum of the next.
  std::vector<float> log_probabilities;
  bool is_greedy = true;  ///< Whether each token was the likeliest.
};

/// A query and a text, as a cross-encoder's tokenizer joins them.
struct TextPair {
  std::vector<Token> tokens;
  std::vector<Token> types{};  ///< `token_type_ids`. Empty means zeros.
};

struct Ranked {
  std::int64_t index = 0;
  float score = 0;
};

struct ModelInfo {
  std::string model_type;  ///< As in config.json.
  Device device;
  DType dtype = DType::float32;  ///< Of the weights.
  std::int64_t vocabulary_size = 0;
  std::int64_t max_context = 0;
  std::vector<Token> end_tokens;
  std::int64_t weight_bytes = 0;
  std::int64_t cache_bytes = 0;            ///< That the KV cache starts with.
  std::int64_t max_cache_tokens = 0;       ///< That it may grow to.
  std::int64_t embedding_size = 0;         ///< Zero unless the model is an encoder.
  std::vector<nn::Scheme> quantization{};  ///< Those that its matrices have.
};

struct CacheUsage {
  std::int64_t bytes = 0;
  std::int64_t tokens = 0;         ///< That those bytes have room for.
  std::int64_t tokens_in_use = 0;  ///< By requests that have not ended, in whole blocks.
  // Since the model was loaded.
  std::int64_t reused_tokens = 0;  ///< That were found in the cache, and so not computed.
  std::int64_t preemptions = 0;
};

/// Throws unless Griffin implements the model that the folder's config files describe. It needs no
/// weights, so it can come before their download.
void check_config(const std::filesystem::path& folder);

/// A GGUF file's metadata as a JSON object. They hold its vocabulary and its chat template.
std::string gguf_metadata(const std::filesystem::path& path);

class ModelState;

/// Owns the weights, the KV cache and the activations, on one device. A call is complete when it
/// returns. Calls from several threads take turns.
class Model {
 public:
  /// Reads the config files and the safetensors files. None of them is needed afterwards.
  /// `folder` may also be a GGUF file, or a folder with one such file and no config.json.
  explicit Model(const std::filesystem::path& folder, const LoadOptions& options = {});

  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  [[nodiscard]] const ModelInfo& info() const;
  [[nodiscard]] CacheUsage cache_usage();

  /// The scores of the token after each of `tokens`, as a row-major [tokens, vocabulary_size].
  [[nodiscard]] std::vector<float> logits(std::span<const Token> tokens);

  /// The tokens that follow `prompt`. They stop with an end token, which is included, at
  /// `max_new_tokens`, or with a warning on standard error when the context is full.
  std::vector<Token> generate(std::span<const Token> prompt, const GenerateOptions& options = {});

  /// The same, with why they stopped in place of that warning.
  Generation complete(std::span<const Token> prompt, const GenerateOptions& options = {});

  /// Runs the requests together. A bad one fails alone, and its error names its index. `on_finish`
  /// receives each as it ends, the bad ones before any work. It may throw, but not use the model.
  std::vector<Generation> generate_batch(
      std::span<const Request> requests,
      const std::function<void(std::int64_t index, const Generation&)>& on_finish = {});

  /// How likely each continuation is. A context that several share is computed once.
  [[nodiscard]] std::vector<Score> score(std::span<const Continuation> continuations);

  /// An encoder's vector for each text, as a row-major [texts, embedding_size].
  [[nodiscard]] std::vector<float> embed(std::span<const std::vector<Token>> texts);

  /// A cross-encoder's scores, the best first.
  [[nodiscard]] std::vector<Ranked> rank(std::span<const TextPair> pairs);

 private:
  friend class Engine;
  std::shared_ptr<ModelState> state_;
};

/// A request's new token, or its end, or both.
struct Update {
  std::int64_t request = 0;
  std::optional<Token> token{};
  std::optional<float> log_probability{};  ///< If it was asked for.
  std::optional<FinishReason> finish_reason{};
  std::optional<Error> error{};  ///< Why it failed.
};

/// Continuous batching, for a caller whose requests come and go. It shares the model's KV cache and
/// its steps with the model's other calls and engines, and keeps the model alive. Its calls take
/// turns with theirs. Its end cancels its requests.
class Engine {
 public:
  explicit Engine(const Model& model);

  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  ~Engine();

  /// Returns the request's number, counting from 0, or throws if it is bad. It takes no callbacks.
  std::int64_t add(std::span<const Token> prompt, const GenerateOptions& options = {});

  /// Runs the model once, unless there is news already. While it reads prompts there may be none.
  std::vector<Update> step();

  /// The next step reports its end. A request that has ended already is left as it is.
  void cancel(std::int64_t request);

  /// The requests whose end `step` has not yet returned.
  [[nodiscard]] std::int64_t size() const;

 private:
  struct Requests;
  std::shared_ptr<ModelState> state_;
  std::unique_ptr<Requests> requests_;
};

}  // namespace griffin::models
