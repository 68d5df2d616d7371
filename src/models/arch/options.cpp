#include "models/arch/options.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace griffin::models {
namespace {

constexpr std::int64_t kLargestSize = 1 << 24;
constexpr std::int64_t kMostLayers = 4096;
constexpr std::int64_t kLargestHeadDim = 256;  ///< Of nn::attention.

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

void divide_into_heads(const Json& heads, std::string_view hidden_name, Architecture& model) {
  model.heads = model.kv_heads = read_size(heads, 12);
  if (model.hidden % model.heads != 0) {
    heads.refuse(fmt::format("must divide {}, which is {}", hidden_name, model.hidden));
  }
  model.head_dim = checked_head_dim(model.hidden / model.heads, heads);
}

nn::GeluApproximation read_gelu(const Json& activation, std::string_view fallback) {
  const std::string name = activation.text(fallback);
  if (name == "gelu") return nn::GeluApproximation::none;
  if (!is_among(name, {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"}))
    refuse_as_unimplemented(activation);
  return nn::GeluApproximation::tanh;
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

void limit_to_window(const Json& config, Architecture& model) {
  assign_window(config, read_window(config), model);
  for (const LayerConfig& layer : model.layers) {
    if (!layer.sliding_window || *layer.sliding_window >= model.max_positions) continue;
    model.max_positions = *layer.sliding_window;
    model.max_positions_source = "sliding_window";
  }
}

}  // namespace griffin::models
