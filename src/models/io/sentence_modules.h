/// The files in which sentence-transformers says how an encoder makes one vector of a text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "griffin/nn/reductions.h"

namespace griffin::models {

/// The defaults are those of a folder without the files.
struct SentenceModules {
  std::vector<nn::Pooling> poolings{nn::Pooling::mean};  ///< Their results are concatenated.
  bool normalises = false;
  std::optional<std::int64_t> max_length{};
};

/// Throws, naming it, at a module or an option that is not implemented.
SentenceModules read_sentence_modules(const std::filesystem::path& folder);

}  // namespace griffin::models
