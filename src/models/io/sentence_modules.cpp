#include "models/io/sentence_modules.h"

#include <algorithm>
#include <array>

#include "models/io/configs.h"
#include "models/io/file.h"

namespace griffin::models {
namespace {

struct PoolingName {
  std::string_view mode;
  std::string_view flag;  ///< Older files have a flag for each, and concatenate in this order.
  nn::Pooling pooling;
};

constexpr std::array kPoolings{
    PoolingName{"cls", "pooling_mode_cls_token", nn::Pooling::first},
    PoolingName{"max", "pooling_mode_max_tokens", nn::Pooling::max},
    PoolingName{"mean", "pooling_mode_mean_tokens", nn::Pooling::mean},
    PoolingName{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens",
                nn::Pooling::mean_sqrt_length},
    PoolingName{"weightedmean", "pooling_mode_weightedmean_tokens", nn::Pooling::weighted_mean},
    PoolingName{"lasttoken", "pooling_mode_lasttoken", nn::Pooling::last},
};

std::vector<nn::Pooling> read_poolings(const core::Json& config) {
  if (!config["include_prompt"].boolean(true)) {
    config["include_prompt"].refuse("Griffin pools a prompt with its text", ErrorCode::unsupported);
  }
  const core::Json modes = config["pooling_mode"];
  std::vector<nn::Pooling> poolings;
  for (const core::Json& mode : modes.is_text() ? std::vector{modes} : items_if_any(modes)) {
    const auto* found = std::ranges::find(kPoolings, mode.text(), &PoolingName::mode);
    if (found == kPoolings.end())
      mode.refuse("Griffin has no such pooling", ErrorCode::unsupported);
    poolings.push_back(found->pooling);
  }
  for (const PoolingName& name : kPoolings) {
    if (modes.is_null() && config[name.flag].boolean(false)) poolings.push_back(name.pooling);
  }
  return poolings.empty() ? SentenceModules{}.poolings : poolings;
}

std::optional<std::int64_t> read_max_length(const std::filesystem::path& folder) {
  if (const auto path = folder / "sentence_bert_config.json"; is_listed(path)) {
    const core::Json config = read_json(path);
    if (const core::Json more = config["processing_kwargs"]; more.is_truthy()) {
      more.refuse("Griffin does not implement that", ErrorCode::unsupported);
    }
    const core::Json length = config["max_seq_length"];
    if (!length.is_null()) return length.integer(1, INT32_MAX);
  }
  if (const auto path = folder / "tokenizer_config.json"; is_listed(path)) {
    const core::Json length = read_json(path)["model_max_length"];
    // 10^30 stands for no limit.
    if (!length.is_null() && length.number() <= INT32_MAX) return length.integer(1, INT32_MAX);
  }
  return std::nullopt;
}

}  // namespace

bool read_is_sigmoid(const core::Json& activation) {
  if (activation.is_null() || activation.text().ends_with(".Sigmoid")) return true;
  if (activation.text().ends_with(".Identity")) return false;
  activation.refuse("Griffin implements only Sigmoid and Identity", ErrorCode::unsupported);
}

SentenceModules read_sentence_modules(const std::filesystem::path& folder) {
  SentenceModules modules{.max_length = read_max_length(folder)};
  if (const auto path = folder / "config_sentence_transformers.json"; is_listed(path)) {
    const core::Json config = read_json(path);
    modules.max_size = config["truncate_dim"].integer(1, INT32_MAX, modules.max_size);
    if (const core::Json activation = config["activation_fn"]; !activation.is_null()) {
      modules.score_is_sigmoid = read_is_sigmoid(activation);
    }
  }
  if (!is_listed(folder / "modules.json")) return modules;
  for (const core::Json& module : read_json(folder / "modules.json", true).items()) {
    const std::string type = module["type"].text();
    const std::string path = module["path"].text("");
    if (path == ".." || path.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      module["path"].refuse("must name a folder in the model's own");
    }
    const bool is_known = type.starts_with("sentence_transformers.") && !modules.normalises;
    if (is_known && type.ends_with(".Pooling")) {
      modules.poolings = read_poolings(read_json(folder / path / "config.json"));
    } else if (is_known && type.ends_with(".Normalize")) {
      modules.normalises = true;
    } else if (!is_known || !type.ends_with(".Transformer") || !path.empty()) {
      module["type"].refuse(
          "Griffin implements only the folder's own Transformer, then Pooling and Normalize",
          ErrorCode::unsupported);
    }
  }
  return modules;
}

}  // namespace griffin::models
