/// The GGUF format, versions 2 and 3: typed metadata, a table of tensors, and the tensors' bytes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"
#include "models/io/safetensors.h"

namespace griffin::models {

struct Gguf {
  std::string name;                 ///< Of its first file.
  core::Json metadata;              ///< Without the tokenizer's lists.
  std::vector<std::string> tokens;  ///< How the vocabulary spells each.
  StoredTensors tensors;            ///< Each is of floats, or of blocks that `gguf_blocks.h` has.
};

/// The GGUF file that a model's path stands for: that file, or the one in a folder without a
/// config.json. Of a split model it is the first part.
std::optional<std::filesystem::path> find_gguf(const std::filesystem::path& path);

/// Reads and checks the headers alone, of this file and of any further parts.
Gguf open_gguf(const std::filesystem::path& path);

/// All the metadata of one file, as a JSON object.
std::string read_gguf_metadata(const std::filesystem::path& path);

}  // namespace griffin::models
