/// The files in which sentence-transformers says how an encoder makes one vector of a text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "core/json.h"
#include "griffin/nn/reductions.h"

namespace griffin::models {

/// The defaults are those of a folder without the files.
struct SentenceModules {
  std::vector<nn::Pooling> poolings{nn::Pooling::mean};  ///< Their results are concatenated.
  bool normalises = false;
  std::optional<std::int64_t> max_length{};
  std::int64_t max_size = INT32_MAX;       ///< Of a vector: `truncate_dim`.
  std::optional<bool> score_is_sigmoid{};  ///< It overrules config.json.
};

/// Whether a cross-encoder's activation, named by its class, is the sigmoid. Null means that it is.
bool read_is_sigmoid(const core::Json& activation);

/// Throws, naming it, at a module or an option that is not implemented.
SentenceModules read_sentence_modules(const std::filesystem::path& folder);

}  // namespace griffin::models
