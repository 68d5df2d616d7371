#include "models/io/configs.h"

#include "core/fail.h"
#include "models/io/file.h"

namespace griffin::models {

core::Json read_json(const std::filesystem::path& path, bool is_list) {
  const File file(path);
  if (file.size() > core::kMostJsonBytes) {
    core::fail(ErrorCode::invalid_data, kLoad, "{} has {} bytes, which is over the limit of 100 MB",
               file.name(), file.size());
  }
  std::string text(file.size(), '\0');
  file.read(0, file.size(), text.data());
  return core::Json::parse(kLoad, text, file.name(), is_list);
}

std::vector<core::Json> items_if_any(const core::Json& list) {
  return list.is_null() ? std::vector<core::Json>{} : list.items();
}

std::vector<Token> read_end_tokens(const std::filesystem::path& folder, const core::Json& config) {
  core::Json ids = config["eos_token_id"];
  if (const auto path = folder / "generation_config.json"; is_listed(path)) {
    ids = read_json(path)["eos_token_id"].or_else(ids);
  }
  std::vector<Token> tokens;
  for (const auto& id : ids.is_list() || ids.is_null() ? items_if_any(ids) : std::vector{ids}) {
    tokens.push_back(static_cast<Token>(id.integer(INT32_MIN, INT32_MAX)));
  }
  return tokens;
}

}  // namespace griffin::models
