#include "models/io/quantization_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>

namespace griffin::models {
namespace {

using core::Json;
using Method = QuantizationConfig::Method;
using Recipe = QuantizationConfig::Recipe;

[[noreturn]] void refuse_all_but(const Json& value, std::string_view allowed) {
  value.refuse(fmt::format("Griffin implements only {}", allowed), ErrorCode::unsupported);
}

/// In lower case. Without a fallback, the key must be there.
std::string one_of(const Json& value, std::initializer_list<std::string_view> names,
                   std::string_view fallback = "") {
  std::string name = value.text(fallback);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xff));
  if (std::ranges::count(names, name) > 0) return name;
  refuse_all_but(value, fmt::format("{}", fmt::join(names, ", ")));
}

void refuse_if_set(const Json& settings, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (!settings[key].is_truthy()) continue;
    settings[key].refuse("Griffin does not implement that", ErrorCode::unsupported);
  }
}

std::int64_t read_bits(const Json& value) {
  if (value.number() != 4 && value.number() != 8) refuse_all_but(value, "4 and 8");
  return value.integer(4, 8);
}

/// -1 stands for all of a side.
std::int64_t read_block_side(const Json& value, std::int64_t least,
                             std::optional<std::int64_t> fallback = {}) {
  const std::int64_t size = value.integer(-1, 1 << 30, fallback);
  if (size == -1) return 0;
  if (size >= least && std::has_single_bit<std::uint64_t>(size)) return size;
  refuse_all_but(value, fmt::format("powers of two from {}", least));
}

std::int64_t read_group(const Json& value, std::optional<std::int64_t> fallback = {}) {
  return read_block_side(value, 32, fallback);
}

void read_block(const Json& list, Recipe& recipe) {
  const std::vector<Json> sides = list.items();
  if (sides.size() != 2) list.refuse("must hold the rows and the columns of a block");
  recipe.rows = read_block_side(sides[0], 1);
  recipe.columns = read_group(sides[1]);
}

QuantizationConfig read_awq(const Json& settings) {
  for (const char* key : {"version", "format", "checkpoint_format"}) {
    one_of(settings[key], {"gemm"}, "gemm");
  }
  if (settings["backend"].text("") == "llm-awq") refuse_all_but(settings["backend"], "AutoAWQ's");
  const Json bits = settings["bits"].or_else(settings["w_bit"]);
  if (bits.number(4) != 4) refuse_all_but(bits, "4");
  if (!settings["zero_point"].boolean(true)) refuse_all_but(settings["zero_point"], "true");
  const std::int64_t group =
      read_group(settings["group_size"].or_else(settings["q_group_size"]), 128);
  return {Method::awq, {{.bits = 4, .has_zero_points = true, .columns = group}}};
}

QuantizationConfig read_gptq(const Json& settings) {
  refuse_if_set(settings, {"adapter", "is_marlin_format", "rotation"});
  const Json overrides = settings["dynamic"];  // One that starts with "-:" leaves a layer plain.
  for (const auto& key : overrides.is_truthy() ? overrides.keys() : std::vector<std::string>{}) {
    if (!key.starts_with("-:")) refuse_if_set(overrides, {key});
  }
  const std::string format = one_of(settings["checkpoint_format"].or_else(settings["format"]),
                                    {"gptq", "gptq_v2"}, "gptq");
  one_of(settings["pack_dtype"], {"int32"}, "int32");
  return {format == "gptq" ? Method::gptq : Method::gptq_v2,
          {{.bits = read_bits(settings["bits"]),
            .has_zero_points = true,
            .columns = read_group(settings["group_size"], 128)}}};
}

Recipe read_recipe(const Json& weights) {
  refuse_if_set(weights, {"dynamic", "sub_block_structure"});
  Recipe recipe{.bits = read_bits(weights["num_bits"]),
                .is_float = one_of(weights["type"], {"int", "float"}, "int") == "float",
                .has_zero_points = !weights["symmetric"].boolean(true)};
  if (recipe.is_float && recipe.bits != 8) refuse_all_but(weights["num_bits"], "floats of 8");
  if (recipe.is_float && recipe.has_zero_points) refuse_all_but(weights["symmetric"], "true");
  const std::string strategy = one_of(weights["strategy"], {"tensor", "channel", "group", "block"},
                                      weights["group_size"].is_null() ? "tensor" : "group");
  if (strategy == "tensor") recipe.rows = 0;
  if (strategy == "group") recipe.columns = read_group(weights["group_size"]);
  if (strategy == "block") read_block(weights["block_structure"], recipe);
  return recipe;
}

QuantizationConfig read_compressed_tensors(const Json& settings) {
  refuse_if_set(settings, {"moe_sparsity_config", "transform_config"});
  one_of(settings["sparsity_config"]["format"], {"dense"}, "dense");
  QuantizationConfig result;
  const Json groups = settings["config_groups"];
  for (const auto& name : groups.is_truthy() ? groups.keys() : std::vector<std::string>{}) {
    const Json group = groups[name];
    if (group["weights"].is_null()) continue;
    one_of(group["format"].or_else(settings["format"]),
           {"pack-quantized", "int-quantized", "float-quantized", "naive-quantized"});
    result.recipes.push_back(read_recipe(group["weights"]));
  }
  std::ranges::sort(result.recipes, std::greater{}, &Recipe::bits);
  return result;
}

/// Its tensors are those of compressed-tensors, but for the name of a block's scale.
QuantizationConfig read_fp8(const Json& settings) {
  one_of(settings["fmt"], {"e4m3"}, "e4m3");
  Recipe recipe{.is_float = true};
  if (settings["weight_block_size"].is_null()) {
    return {.recipes = {recipe, {.is_float = true, .rows = 0}}};
  }
  read_block(settings["weight_block_size"], recipe);
  return {.recipes = {recipe}};
}

}  // namespace

std::optional<QuantizationConfig> read_quantization_config(const Json& config) {
  const Json settings = config["quantization_config"].or_else(config["compression_config"]);
  if (!settings.is_truthy()) return std::nullopt;
  const std::string method =
      one_of(settings["quant_method"], {"awq", "compressed-tensors", "fp8", "gptq"});
  if (method == "awq") return read_awq(settings);
  if (method == "gptq") return read_gptq(settings);
  return method == "fp8" ? read_fp8(settings) : read_compressed_tensors(settings);
}

}  // namespace griffin::models
