// An option that is left out has the default that transformers gives it.
#include "models/config.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.h"
#include "griffin/error.h"
#include "models/file.h"
#include "models/json.h"

namespace griffin::models {
namespace {

/// Far above any model's, and low enough that no product of sizes overflows.
constexpr std::int64_t kLargestSize = 1 << 24;
constexpr std::int64_t kLargestHead = 256;  ///< Of nn::attention.
constexpr std::string_view kUnimplemented = "Griffin does not implement that";

struct Architecture {
  std::string_view model_type;
  std::string_view model_class;
  std::string_view base_class;
  std::int64_t vocabulary;
  std::int64_t intermediate;  ///< 0 for four times the hidden size.
  std::int64_t kv_heads;      ///< 0 for as many as there are heads.
  std::int64_t positions;
};

constexpr std::array kArchitectures{
    Architecture{"gpt2", "GPT2LMHeadModel", "GPT2Model", 50257, 0, 0, 1024},
    Architecture{"llama", "LlamaForCausalLM", "LlamaModel", 32000, 11008, 0, 2048},
    Architecture{"mistral", "MistralForCausalLM", "MistralModel", 32000, 14336, 8, 131072},
    Architecture{"qwen2", "Qwen2ForCausalLM", "Qwen2Model", 151936, 22016, 32, 32768}};

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

std::vector<Json> items_if_any(const Json& list) {
  return list.is_null() ? std::vector<Json>{} : list.items();
}

std::int64_t size_from(const Json& value, std::int64_t fallback) {
  return value.integer(1, kLargestSize, fallback);
}

float eps_from(const Json& value, double fallback) {
  const double eps = value.number(fallback);
  if (eps < 0 || eps > 1) value.refuse("must be from 0 to 1");
  return static_cast<float>(eps);
}

const Architecture& find_architecture(const Json& json) {
  const auto* found =
      std::ranges::find(kArchitectures, json["model_type"].text(""), &Architecture::model_type);
  if (found == kArchitectures.end()) {
    json["model_type"].refuse("Griffin implements only gpt2, llama, mistral and qwen2");
  }
  for (const Json& name : items_if_any(json["architectures"])) {
    if (!is_among(name.text(), {found->model_class, found->base_class})) {
      name.refuse(fmt::format("Griffin implements only {}", found->model_class));
    }
  }
  return *found;
}

void refuse_unimplemented(const Json& json) {
  for (const char* key : {"add_cross_attention", "attention_chunk_size", "is_encoder_decoder",
                          "mlp_bias", "per_layer_config", "pruned_heads", "quantization",
                          "quantization_config", "rope_interleaved", "transformers_weights"}) {
    if (json[key].is_truthy()) json[key].refuse(kUnimplemented);
  }
  if (!json["is_causal"].boolean(true)) json["is_causal"].refuse(kUnimplemented);
  for (const Json& kind : items_if_any(json["layer_types"])) {
    if (kind.text() != "full_attention") kind.refuse(kUnimplemented);
  }
}

/// Transformers 4 writes rope_theta and rope_scaling, and transformers 5 rope_parameters.
nn::RopeConfig read_rope(const Json& json, std::int64_t positions) {
  const Json rope = json[json["rope_scaling"].is_truthy() ? "rope_scaling" : "rope_parameters"];
  const auto inside_or_out = [&](const char* key) { return rope[key].or_else(json[key]); };
  if (const Json part = inside_or_out("partial_rotary_factor");
      !part.is_null() && part.number() != 1) {
    part.refuse(kUnimplemented);
  }
  nn::RopeConfig config{.theta = inside_or_out("rope_theta").number(10000)};
  if (rope.is_null()) return config;

  const Json type = rope["rope_type"].or_else(rope["type"]);
  config.rope_type = type.text("default");
  if (!is_among(config.rope_type, {"default", "linear", "llama3"})) {
    type.refuse("Griffin implements only default, linear and llama3");
  }
  constexpr const char* kOriginal = "original_max_position_embeddings";
  for (const std::string& key : rope.keys()) {
    if (!is_among(key, {"factor", "high_freq_factor", "low_freq_factor", kOriginal,
                        "partial_rotary_factor", "rope_theta", "rope_type", "type"})) {
      rope[key].refuse(kUnimplemented);
    }
  }
  if (config.rope_type != "default") config.factor = rope["factor"].number();
  if (config.rope_type == "llama3") {
    config.low_freq_factor = rope["low_freq_factor"].number();
    config.high_freq_factor = rope["high_freq_factor"].number();
    config.original_max_position_embeddings =
        json[kOriginal].or_else(rope[kOriginal]).integer(1, INT32_MAX, positions);
  }
  return config;
}

/// Within its sliding window, a model attends to every key.
void limit_to_window(const Json& json, Config& config) {
  if (config.model_type == "qwen2" && !json["use_sliding_window"].boolean(false)) return;
  const bool by_default =
      is_among(config.model_type, {"mistral", "qwen2"}) && !json.has("sliding_window");
  const std::int64_t window =
      json["sliding_window"].integer(1, INT32_MAX, by_default ? 4096 : INT32_MAX);
  if (window >= config.most_positions) return;
  config.most_positions = window;
  config.most_positions_key = "sliding_window";
}

void read_gpt2(const Json& json, const Architecture& defaults, Config& config) {
  const auto size = [&](const char* key, const char* alias, std::int64_t fallback) {
    return size_from(json[json.has(alias) ? alias : key], fallback);
  };
  config.family = Family::gpt2;
  config.hidden = size("n_embd", "hidden_size", 768);
  config.layers = size("n_layer", "num_hidden_layers", 12);
  config.heads = config.kv_heads = size("n_head", "num_attention_heads", 12);
  config.most_positions = size("n_positions", "max_position_embeddings", defaults.positions);
  config.most_positions_key = "n_positions";
  config.intermediate = size_from(json["n_inner"], 4 * config.hidden);
  config.head_size = config.hidden / config.heads;
  if (config.hidden % config.heads != 0) {
    json["n_head"].refuse(fmt::format("must divide n_embd, which is {}", config.hidden));
  }
  config.norm_eps = eps_from(json["layer_norm_epsilon"], 1e-5);
  config.qkv_bias = config.attention_output_bias = true;
  config.scale_by_head_size = json["scale_attn_weights"].boolean(true);
  config.scale_by_layer = json["scale_attn_by_inverse_layer_idx"].boolean(false);

  const std::string activation = json["activation_function"].text("gelu_new");
  if (activation == "gelu") {
    config.gelu = nn::GeluApproximation::none;
  } else if (!is_among(activation, {"gelu_new", "gelu_fast", "gelu_pytorch_tanh"})) {
    json["activation_function"].refuse(kUnimplemented);
  }
}

void read_llama(const Json& json, const Architecture& defaults, Config& config) {
  config.hidden = size_from(json["hidden_size"], 4096);
  config.intermediate = size_from(json["intermediate_size"], defaults.intermediate);
  config.layers = size_from(json["num_hidden_layers"], 32);
  config.heads = size_from(json["num_attention_heads"], 32);
  const bool by_default = defaults.kv_heads > 0 && !json.has("num_key_value_heads");
  config.kv_heads =
      size_from(json["num_key_value_heads"], by_default ? defaults.kv_heads : config.heads);
  if (config.heads % config.kv_heads != 0) {
    json["num_key_value_heads"].refuse(
        fmt::format("must divide num_attention_heads, which is {}", config.heads));
  }
  config.head_size = size_from(json["head_dim"], config.hidden / config.heads);
  config.most_positions_key = "max_position_embeddings";
  config.most_positions = json[config.most_positions_key].integer(1, INT32_MAX, defaults.positions);
  config.norm_eps = eps_from(json["rms_norm_eps"], 1e-6);
  config.attention_output_bias =
      config.model_type == "llama" && json["attention_bias"].boolean(false);
  config.qkv_bias = config.attention_output_bias || config.model_type == "qwen2";
  if (!is_among(json["hidden_act"].text("silu"), {"silu", "swish"})) {
    json["hidden_act"].refuse(kUnimplemented);
  }
}

/// Those of generation_config.json count, if it has any.
std::vector<Token> read_end_tokens(const std::filesystem::path& folder, const Json& json) {
  Json ids = json["eos_token_id"];
  if (const auto path = folder / "generation_config.json"; is_listed(path)) {
    ids = Json::read(path)["eos_token_id"].or_else(ids);
  }
  std::vector<Token> tokens;
  for (const Json& id : ids.is_list() || ids.is_null() ? items_if_any(ids) : std::vector{ids}) {
    tokens.push_back(static_cast<Token>(id.integer(INT32_MIN, INT32_MAX)));
  }
  return tokens;
}

}  // namespace

float Config::attention_scale(std::int64_t layer) const {
  const double scale = scale_by_head_size ? 1 / std::sqrt(head_size) : 1;
  return static_cast<float>(scale_by_layer ? scale / static_cast<double>(layer + 1) : scale);
}

Config read_config(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "config.json";
  const Json json = Json::read(path);
  const Architecture& architecture = find_architecture(json);
  refuse_unimplemented(json);

  Config config;
  config.model_type = architecture.model_type;
  (config.model_type == "gpt2" ? read_gpt2 : read_llama)(json, architecture, config);
  if (config.head_size < 1 || config.head_size > kLargestHead) {
    core::fail(kLoad, "{}: a head has size {}, but Griffin implements only 1 to {}", path.string(),
               config.head_size, kLargestHead);
  }
  if (config.family == Family::llama) {
    const nn::RopeConfig rope = read_rope(json, config.most_positions);
    try {
      config.rope_frequencies = nn::rope_frequencies(config.head_size, rope);
    } catch (const Error& error) {
      core::fail(kLoad, "{}: {}", path.string(), error.what());
    }
  }
  limit_to_window(json, config);
  config.vocabulary = size_from(json["vocab_size"], architecture.vocabulary);
  config.tied_embeddings = json["tie_word_embeddings"].boolean(config.family == Family::gpt2);
  config.end_tokens = read_end_tokens(folder, json);
  return config;
}

}  // namespace griffin::models
