#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "models/engine/embedder.h"
#include "models/engine/runner.h"
#include "models/engine/turns.h"

namespace griffin::models {

/// What the config files of a folder say, or the header of a GGUF file.
struct Configs {
  explicit Configs(const std::filesystem::path& path);

  Architecture architecture;
  std::vector<Token> end_tokens;
  SentenceModules sentence_modules;
  std::optional<QuantizationConfig> quantization;
  std::optional<Checkpoint> gguf;
};

/// A loaded model. A call may leave work on the stream, so that neither Ctrl-C nor the end of a
/// text need wait for a GPU. All the memory that such work uses is here, and the destructor waits
/// for it.
class ModelState {
 public:
  ModelState(const std::filesystem::path& folder, Configs configs, const LoadOptions& options);
  ModelState(const ModelState&) = delete;
  ModelState& operator=(const ModelState&) = delete;
  ~ModelState();

  [[nodiscard]] const Architecture& architecture() const { return weights_.architecture; }
  [[nodiscard]] const ModelInfo& info() const { return info_; }

  /// Holds the model for this thread. The next two may be used only meanwhile.
  [[nodiscard]] Turns::Turn take_turn(std::string_view operation) { return {turns_, operation}; }

  // Each throws if the model is of the other kind.
  Runner& runner(std::string_view operation);
  Embedder& embedder(std::string_view operation);

 private:
  Weights weights_;
  const Types types_;
  const ModelInfo info_;
  const Stream stream_;
  std::optional<Runner> runner_;
  std::optional<Embedder> embedder_;
  Turns turns_;
};

}  // namespace griffin::models
