/// Language models from Hugging Face folders: GPT-2, Llama, Mistral and Qwen2, on token ids.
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
#include "griffin/tensor.h"

namespace griffin::models {

using Token = std::int32_t;

struct LoadOptions {
  Device device = Device::cpu();
  /// Of the weights, activations and cache. Empty means the type that the checkpoint stores.
  std::optional<DType> dtype = DType::float32;
  /// The tokens that the KV cache holds. The default is the model's own limit, or 4096 if less.
  std::optional<std::int64_t> max_context{};
};

struct GenerateOptions {
  std::int64_t max_new_tokens = 256;
  /// Zero takes the likeliest token. That is the default, unless `top_p` is given: then it is 1.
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
};

struct ModelInfo {
  std::string model_type;  ///< As in config.json.
  Device device;
  DType dtype = DType::float32;
  std::int64_t vocabulary_size = 0;
  std::int64_t max_context = 0;
  std::vector<Token> end_tokens;
  std::int64_t weight_bytes = 0;
  std::int64_t cache_bytes = 0;
};

/// Throws unless Griffin implements the model that the folder's config files describe. It needs no
/// weights, so it can come before their download.
void check_config(const std::filesystem::path& folder);

/// Owns the weights, the KV cache and the activations of one sequence, on one device. A call starts
/// from an empty cache and is complete when it returns. Calls from several threads take turns.
class Model {
 public:
  /// Reads config.json and the safetensors files. None of them is needed afterwards.
  explicit Model(const std::filesystem::path& folder, const LoadOptions& options = {});

  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  [[nodiscard]] const ModelInfo& info() const;

  /// The scores of the token after each of `tokens`, as a row-major [tokens, vocabulary_size].
  [[nodiscard]] std::vector<float> logits(std::span<const Token> tokens);

  /// The tokens that follow `prompt`. They stop with an end token, which is included, at
  /// `max_new_tokens`, or when the context is full.
  std::vector<Token> generate(std::span<const Token> prompt, const GenerateOptions& options = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace griffin::models
