#include "models/arch/rope.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "models/arch/options.h"
#include "models/io/file.h"

namespace griffin::models {
namespace {

constexpr const char* kOriginal = "original_max_position_embeddings";

/// The type of scaling. It refuses any key that the type does not read.
std::string read_type(const Json& rope, bool is_phi) {
  if (rope.is_null()) return "default";
  const Json option = rope["rope_type"].or_else(rope["type"]);
  std::string type = option.text("default");
  if (is_phi && is_among(type, {"longrope", "su", "yarn"})) {
    type = "longrope";  // The first Phi-3 configs have the other names.
  } else if (type != "default" && (is_phi || !is_among(type, {"linear", "llama3", "yarn"}))) {
    option.refuse(is_phi ? "Griffin implements only default and longrope for this family"
                         : "Griffin implements only default, linear, llama3 and yarn",
                  ErrorCode::unsupported);
  }
  for (const std::string& key : rope.keys()) {
    if (is_among(key, {"factor", "high_freq_factor", "low_freq_factor", kOriginal,
                       "partial_rotary_factor", "rope_theta", "rope_type", "type"}) ||
        (type == "yarn" && is_among(key, {"attention_factor", "beta_fast", "beta_slow", "finetuned",
                                          "mscale", "mscale_all_dim", "truncate"})) ||
        (type == "longrope" &&
         is_among(key, {"attention_factor", "long_factor", "short_factor"}))) {
      continue;
    }
    refuse_as_unimplemented(rope[key]);
  }
  return type;
}

/// Transformers takes null or zero for absent here.
double number_or(const Json& value, double fallback) {
  return value.is_truthy() ? value.number() : fallback;
}

/// Returns the factor on the sines and cosines.
double read_yarn(const Json& rope, nn::RopeConfig& scaling) {
  scaling.beta_fast = number_or(rope["beta_fast"], scaling.beta_fast);
  scaling.beta_slow = number_or(rope["beta_slow"], scaling.beta_slow);
  scaling.truncate = rope["truncate"].boolean(true);
  const auto magnitude = [&](double weight) {
    return scaling.factor <= 1 ? 1 : 1 + weight * std::log(scaling.factor) / 10;
  };
  const double part = number_or(rope["mscale"], 0);
  const double whole = number_or(rope["mscale_all_dim"], 0);
  return number_or(rope["attention_factor"],
                   part != 0 && whole != 0 ? magnitude(part) / magnitude(whole) : magnitude(1));
}

/// Past its original context, LongRoPE changes the frequencies of the tokens before too, so that no
/// cached key would hold. The context ends there.
void apply_longrope(const Json& rope, std::int64_t original, Rope& result, Architecture& model) {
  const std::vector<Json> factors = rope["short_factor"].items();
  if (factors.size() != result.frequencies.size()) {
    rope["short_factor"].refuse(fmt::format("must have {} entries", result.frequencies.size()));
  }
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (factors[i].number() <= 0) factors[i].refuse("must be positive");
    result.frequencies[i] /= static_cast<float>(factors[i].number());
  }
  const auto trained = static_cast<double>(original);
  const double factor =
      number_or(rope["factor"], static_cast<double>(model.max_positions) / trained);
  result.scale = static_cast<float>(
      number_or(rope["attention_factor"],
                factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(trained))));
  if (original >= model.max_positions) return;
  model.max_positions = original;
  model.max_positions_source = kOriginal;
}

/// A linear scaling or YaRN leaves max_position_embeddings as it was trained. Llama 3's raises it.
void extend_context(const nn::RopeConfig& scaling, Architecture& model) {
  if (!is_among(scaling.rope_type, {"linear", "yarn"})) return;
  const bool is_yarn = scaling.rope_type == "yarn";
  const std::int64_t trained =
      is_yarn ? scaling.original_max_position_embeddings : model.max_positions;
  const auto extended = static_cast<std::int64_t>(
      std::min<double>(static_cast<double>(trained) * scaling.factor, INT32_MAX));
  if (extended <= model.max_positions) return;
  model.max_positions = extended;
  if (is_yarn) model.max_positions_source = kOriginal;
  model.max_positions_source += " times its RoPE factor";
}

}  // namespace

Json rope_parameters(const Json& config) {
  return config[config["rope_scaling"].is_truthy() ? "rope_scaling" : "rope_parameters"];
}

int add_rope(const Json& config, const Json& parameters, const RopeDialect& dialect,
             Architecture& model) {
  const Json part = parameters["partial_rotary_factor"].or_else(config["partial_rotary_factor"]);
  const double share = part.is_null() ? 1 : part.number();
  if (share != 1 && !(dialect.is_phi && share > 0 && share < 1)) refuse_as_unimplemented(part);

  const std::string type = read_type(parameters, dialect.is_phi);
  nn::RopeConfig scaling{
      .theta = parameters["rope_theta"].or_else(config[dialect.theta_key]).number(dialect.theta),
      .rope_type = type == "longrope" ? "default" : type};
  if (type != "default" && type != "linear") {
    scaling.original_max_position_embeddings =
        dialect.is_phi ? config[kOriginal].integer(2, INT32_MAX, 4096)
                       : config[kOriginal]
                             .or_else(parameters[kOriginal])
                             .integer(1, INT32_MAX, model.max_positions);
  }
  if (scaling.rope_type != "default") scaling.factor = parameters["factor"].number();
  if (type == "llama3") {
    scaling.low_freq_factor = parameters["low_freq_factor"].number();
    scaling.high_freq_factor = parameters["high_freq_factor"].number();
  }
  Rope& rope = model.ropes.emplace_back();
  if (type == "yarn") rope.scale = static_cast<float>(read_yarn(parameters, scaling));
  try {
    rope.frequencies = nn::rope_frequencies(
        static_cast<std::int64_t>(static_cast<double>(model.head_dim) * share), scaling);
  } catch (const Error& error) {
    core::fail(ErrorCode::invalid_data, kLoad, "config.json: {}", error.what());
  }
  if (type == "longrope")
    apply_longrope(parameters, scaling.original_max_position_embeddings, rope, model);
  if (dialect.extends_context) extend_context(scaling, model);
  return static_cast<int>(model.ropes.size()) - 1;
}

}  // namespace griffin::models
