/// The JSON files of a model's folder.
#pragma once

#include <filesystem>
#include <vector>

#include "core/json.h"
#include "griffin/models.h"

namespace griffin::models {

/// Throws unless the file holds a JSON object, or with `is_list` a list.
core::Json read_json(const std::filesystem::path& path, bool is_list = false);

/// The items of a list that may be absent or null.
std::vector<core::Json> items_if_any(const core::Json& list);

/// Those of generation_config.json, or if it has none, those of `config`.
std::vector<Token> read_end_tokens(const std::filesystem::path& folder, const core::Json& config);

}  // namespace griffin::models
