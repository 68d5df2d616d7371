#include "models/arch/options.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "models/io/file.h"

namespace griffin::models {
namespace {

constexpr std::int64_t kLargestSize = 1 << 24;
constexpr std::int64_t kMostLayers = 4096;
constexpr std::int64_t kLargestHeadDim = 256;  ///< Of nn::attention.

void read_rope_scaling(const Json& config, const Json& rope, std::int64_t positions,
                       nn::RopeConfig& scaling) {
  const Json type = rope["rope_type"].or_else(rope["type"]);
  scaling.rope_type = type.text("default");
  if (!is_among(scaling.rope_type, {"default", "linear", "llama3"})) {
    type.refuse("Griffin implements only default, linear and llama3", ErrorCode::unsupported);
  }
  constexpr const char* kOriginal = "original_max_position_embeddings";
  for (const std::string& key : rope.keys()) {
    if (!is_among(key, {"factor", "high_freq_factor", "low_freq_factor", kOriginal,
                        "partial_rotary_factor", "rope_theta", "rope_type", "type"})) {
      refuse_as_unimplemented(rope[key]);
    }
  }
  if (scaling.rope_type != "default") scaling.factor = rope["factor"].number();
  if (scaling.rope_type == "llama3") {
    scaling.low_freq_factor = rope["low_freq_factor"].number();
    scaling.high_freq_factor = rope["high_freq_factor"].number();
    scaling.original_max_position_embeddings =
        config[kOriginal].or_else(rope[kOriginal]).integer(1, INT32_MAX, positions);
  }
}

}  // namespace

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

void refuse_as_unimplemented(const Json& value) {
  value.refuse("Griffin does not implement that", ErrorCode::unsupported);
}

std::int64_t read_size(const Json& value, std::int64_t fallback) {
  return value.integer(1, kLargestSize, fallback);
}

float read_eps(const Json& value, double fallback) {
  const double eps = value.number(fallback);
  if (eps < 0 || eps > 1) value.refuse("must be from 0 to 1");
  return static_cast<float>(eps);
}

std::vector<LayerConfig> read_layers(const Json& count, std::int64_t fallback,
                                     std::int64_t head_dim) {
  const LayerConfig layer{.attention_scale = static_cast<float>(1 / std::sqrt(head_dim))};
  return std::vector(count.integer(1, kMostLayers, fallback), layer);
}

std::int64_t checked_head_dim(std::int64_t head_dim, const Json& option) {
  if (head_dim >= 1 && head_dim <= kLargestHeadDim) return head_dim;
  option.refuse(fmt::format("then a head has size {}, and Griffin implements only 1 to {}",
                            head_dim, kLargestHeadDim),
                ErrorCode::unsupported);
}

// Transformers 4 writes rope_theta and rope_scaling, and transformers 5 rope_parameters.
void read_rope(const Json& config, Architecture& model) {
  const Json rope = config[config["rope_scaling"].is_truthy() ? "rope_scaling" : "rope_parameters"];
  const auto nested_or_top_level = [&](const char* key) { return rope[key].or_else(config[key]); };
  if (const Json part = nested_or_top_level("partial_rotary_factor");
      !part.is_null() && part.number() != 1) {
    refuse_as_unimplemented(part);
  }
  nn::RopeConfig scaling{.theta = nested_or_top_level("rope_theta").number(10000)};
  if (!rope.is_null()) read_rope_scaling(config, rope, model.max_positions, scaling);
  try {
    model.rope_frequencies = nn::rope_frequencies(model.head_dim, scaling);
  } catch (const Error& error) {
    core::fail(ErrorCode::invalid_data, kLoad, "config.json: {}", error.what());
  }

  // Linear scaling leaves max_position_embeddings as it was trained. Llama 3's has raised it.
  if (scaling.rope_type == "linear" && scaling.factor > 1) {
    model.max_positions = static_cast<std::int64_t>(
        std::min<double>(static_cast<double>(model.max_positions) * scaling.factor, INT32_MAX));
    model.max_positions_source += " times its RoPE factor";
  }
}

std::optional<std::int64_t> read_window(const Json& config, std::optional<std::int64_t> fallback) {
  if (!config.has("sliding_window")) return fallback;
  if (config["sliding_window"].is_null()) return std::nullopt;
  return config["sliding_window"].integer(1, INT32_MAX);
}

void assign_window(const Json& config, std::optional<std::int64_t> window, Architecture& model,
                   std::int64_t first_sliding) {
  const Json list = config["layer_types"];
  const std::int64_t layers = std::ssize(model.layers);
  if (list.is_null()) {
    for (std::int64_t i = first_sliding; i < layers; ++i) model.layers[i].sliding_window = window;
    return;
  }
  const std::vector<Json> types = list.items();
  for (std::int64_t i = 0; i < std::ssize(types); ++i) {
    if (types[i].text() == "full_attention") continue;
    if (types[i].text() != "sliding_attention") refuse_as_unimplemented(types[i]);
    if (!window) types[i].refuse("the model has no sliding_window in use");
    if (std::ssize(types) != layers) {
      list.refuse(fmt::format("must have an entry for each of the {} layers", layers));
    }
    model.layers[i].sliding_window = window;
  }
}

}  // namespace griffin::models
