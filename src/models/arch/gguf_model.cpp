// The metadata are put back into the config.json that they came from, so that each family is
// described once. What the converter folded into tensors is applied after that.
#include "models/arch/gguf_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "models/arch/families.h"
#include "models/arch/options.h"

namespace griffin::models {
namespace {

/// The keys that start with the architecture's name. It records which were asked for.
class GgufOptions {
 public:
  explicit GgufOptions(const Json& metadata)
      : family(metadata["general.architecture"].text()), metadata_(metadata) {
    if (is_among(family, {"gemma3", "gpt2", "llama", "phi3", "qwen2", "qwen3", "smollm3"})) return;
    metadata["general.architecture"].refuse(
        "in GGUF files Griffin implements only gemma3, gpt2, llama, phi3, qwen2, qwen3 and smollm3",
        ErrorCode::unsupported);
  }

  Json operator[](std::string_view key) {
    return metadata_[*read_.insert(fmt::format("{}.{}", family, key)).first];
  }

  std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {}) {
    return (*this)[key].integer(1, INT32_MAX, fallback);
  }

  void refuse_unread() {
    for (const char* idle :
         {"vocab_size", "vocab_size_unpadded", "rope.scaling.finetuned", "tensor_data_layout"}) {
      (*this)[idle];
    }
    if (!(*this)["attention.causal"].boolean(true)) {
      refuse_as_unimplemented((*this)["attention.causal"]);
    }
    for (const std::string& key : metadata_.keys()) {
      // They describe an image encoder, whose tensors are in a file of their own.
      if (key.starts_with(family + ".vision.") || key.starts_with(family + ".mm.")) continue;
      if (key.starts_with(family + ".") && !read_.contains(key) && metadata_[key].is_truthy()) {
        refuse_as_unimplemented(metadata_[key]);
      }
    }
  }

  const std::string family;

 private:
  const Json& metadata_;
  std::set<std::string> read_;
};

/// The members of a JSON object, as they are written.
class Members {
 public:
  /// A string is JSON already.
  template <class Value>
  void add(std::string_view key, const Value& value) {
    text_ += fmt::format(R"({}"{}": {})", text_.empty() ? "" : ", ", key, value);
  }

  void add_number_if_any(std::string_view key, const Json& value) {
    if (!value.is_null()) add(key, value.number());
  }

  [[nodiscard]] std::string object() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

void add_rope_scaling(GgufOptions& options, Members& config) {
  const Json type = options["rope.scaling.type"];
  const Json factor = options["rope.scaling.factor"].or_else(options["rope.scale_linear"]);
  const Json original = options["rope.scaling.original_context_length"];
  const std::string name = type.text("linear");
  if (!is_among(name, {"linear", "longrope", "none", "yarn"})) refuse_as_unimplemented(type);
  if (!is_among(name, {"linear", "yarn"}) || !factor.is_truthy()) return;
  if (options.family == "phi3") refuse_as_unimplemented(factor);  // Its yarn would mean LongRoPE.
  Members scaling;
  scaling.add("rope_type", core::json_string(name));
  scaling.add("factor", factor.number());
  if (name == "yarn") {
    scaling.add_number_if_any("original_max_position_embeddings", original);
    scaling.add_number_if_any("beta_fast", options["rope.scaling.yarn_beta_fast"]);
    scaling.add_number_if_any("beta_slow", options["rope.scaling.yarn_beta_slow"]);
    scaling.add("truncate", options["rope.scaling.yarn_truncate"].boolean(true));
  }
  config.add("rope_scaling", scaling.object());
}

/// A list of booleans, with a word for each.
std::string spelled(const Json& marks, std::string_view yes, std::string_view no) {
  std::vector<std::string_view> words;
  for (const Json& mark : marks.items()) words.push_back(mark.is_truthy() ? yes : no);
  return fmt::format("[{}]", fmt::join(words, ", "));
}

void add_gemma_options(GgufOptions& options, std::int64_t head_dim, Members& config) {
  config.add_number_if_any("rope_local_base_freq", options["rope.freq_base_swa"]);
  if (const Json pattern = options["attention.sliding_window_pattern"]; pattern.is_list()) {
    config.add("layer_types", spelled(pattern, R"("sliding_attention")", R"("full_attention")"));
  } else {
    config.add_number_if_any("sliding_window_pattern", pattern);
  }
  // The file lacks it. As in llama.cpp, the 27B model is known by its layers.
  const bool is_27b = options.size("block_count") == 62;
  config.add(
      "query_pre_attn_scalar",
      is_27b ? options.size("embedding_length") / options.size("attention.head_count") : head_dim);
}

void add_llama_options(GgufOptions& options, Members& config) {
  const std::int64_t heads = options.size("attention.head_count");
  const std::int64_t head_dim =
      options.size("attention.key_length", options.size("embedding_length") / heads);
  if (options.size("attention.value_length", head_dim) != head_dim) {
    refuse_as_unimplemented(options["attention.value_length"]);
  }
  config.add("head_dim", head_dim);
  config.add("num_key_value_heads", options.size("attention.head_count_kv", heads));
  config.add("intermediate_size", options.size("feed_forward_length"));
  config.add("rms_norm_eps", options["attention.layer_norm_rms_epsilon"].number());
  config.add("rope_theta", options["rope.freq_base"].number(10000));
  add_rope_scaling(options, config);

  if (const std::int64_t turned = options.size("rope.dimension_count", head_dim);
      turned != head_dim) {
    if (options.family != "phi3") refuse_as_unimplemented(options["rope.dimension_count"]);
    // The half keeps the product with head_dim from rounding down.
    config.add("partial_rotary_factor",
               (static_cast<double>(turned) + 0.5) / static_cast<double>(head_dim));
  }
  if (is_among(options.family, {"gemma3", "llama", "phi3"})) {
    const std::int64_t window = options["attention.sliding_window"].integer(0, INT32_MAX, 0);
    config.add("sliding_window", window > 0 ? std::to_string(window) : "null");
  }
  if (options.family == "gemma3") add_gemma_options(options, head_dim, config);
  if (options.family == "smollm3" && !options["attention.rope_pattern"].is_null()) {
    config.add("no_rope_layers", spelled(options["attention.rope_pattern"], "1", "0"));
  }
}

std::string restore_config(GgufOptions& options, std::int64_t vocabulary) {
  Members config;
  config.add("model_type",
             core::json_string(options.family == "gemma3" ? "gemma3_text" : options.family));
  config.add("vocab_size", vocabulary);
  config.add("hidden_size", options.size("embedding_length"));
  config.add("num_attention_heads", options.size("attention.head_count"));
  config.add("num_hidden_layers", options.size("block_count"));
  config.add("max_position_embeddings", options.size("context_length"));
  config.add("tie_word_embeddings", true);  // It holds unless there is an output.weight.
  if (options.family == "gpt2") {
    config.add("n_inner", options.size("feed_forward_length"));
    config.add("layer_norm_epsilon", options["attention.layer_norm_epsilon"].number());
  } else {
    add_llama_options(options, config);
  }
  return config.object();
}

void use_gguf_names(TensorNames& names, const Checkpoint& checkpoint) {
  const auto if_any = [](std::string_view own, std::string_view name) {
    return own.empty() ? own : name;
  };
  using Names = std::vector<std::string_view>;
  names = {.prefix = "",
           .token_embedding = "token_embd",
           .position_embedding = if_any(names.position_embedding, "position_embd"),
           .outer_norm = "output_norm",
           .lm_head = "output",
           .layers = "blk",
           .attention_norm = "attn_norm",
           .qkv = checkpoint.has("blk.0.attn_qkv.weight") ? Names{"attn_qkv"}
                                                          : Names{"attn_q", "attn_k", "attn_v"},
           .attention_output = "attn_output",
           .mlp_norm = "ffn_norm",
           .gate = names.gate == names.up ? "ffn_up" : if_any(names.gate, "ffn_gate"),
           .up = "ffn_up",
           .down = "ffn_down",
           .q_norm = if_any(names.q_norm, "attn_q_norm"),
           .k_norm = if_any(names.k_norm, "attn_k_norm"),
           .attention_output_norm = if_any(names.attention_output_norm, "post_attention_norm"),
           .mlp_output_norm = if_any(names.mlp_output_norm, "post_ffw_norm")};
}

/// Llama 3's scaling and LongRoPE are stored as a divisor for each frequency.
void apply_rope_tensors(GgufOptions& options, const Gguf& gguf, Checkpoint& checkpoint,
                        Architecture& model) {
  Rope& rope = model.ropes.front();
  rope.scale *= static_cast<float>(options["rope.scaling.attn_factor"].number(1));
  const bool is_long = checkpoint.has("rope_factors_long.weight") ||
                       checkpoint.has("rope_factors_short.weight") ||
                       options["rope.scaling.type"].text("") == "longrope";
  const std::string name = is_long ? "rope_factors_short.weight" : "rope_freqs.weight";
  if (!is_long && !checkpoint.has(name)) return;
  std::vector<float> divisors(rope.frequencies.size());
  checkpoint.get(name, {std::ssize(divisors)}).read(DType::float32, divisors.data());
  for (std::size_t i = 0; i < divisors.size(); ++i) {
    if (!(divisors[i] > 0)) {
      core::fail(ErrorCode::invalid_data, kLoad, "{}: tensor {} holds {}, but must be positive",
                 gguf.name, name, divisors[i]);
    }
    rope.frequencies[i] /= divisors[i];
  }
  if (!is_long) return;
  model.max_positions_source = "rope.scaling.original_context_length";
  model.max_positions = std::min(model.max_positions, options.size(model.max_positions_source));
}

}  // namespace

Architecture describe_gguf(const Gguf& gguf, Checkpoint& checkpoint) {
  if (const Json type = gguf.metadata["general.type"]; type.text("model") != "model") {
    type.refuse("Griffin reads only whole models", ErrorCode::unsupported);
  }
  GgufOptions options(gguf.metadata);
  const std::string config = restore_config(options, checkpoint.find("token_embd.weight").shape[0]);
  Architecture model =
      describe_architecture(Json::parse(kLoad, config, "the config that is in " + gguf.name));
  if (!model.ropes.empty()) apply_rope_tensors(options, gguf, checkpoint, model);
  options.refuse_unread();

  use_gguf_names(model.names, checkpoint);
  model.names.interleaved_heads = is_among(options.family, {"llama", "smollm3"});
  model.norm_offset = 0;  // The converter has added it.
  model.qkv_bias = checkpoint.has(fmt::format("blk.0.{}.bias", model.names.qkv.front()));
  model.attention_output_bias = checkpoint.has("blk.0.attn_output.bias");
  return model;
}

std::vector<Token> gguf_end_tokens(const Gguf& gguf) {
  std::vector<Token> tokens;
  const auto add = [&](std::int64_t token) {
    if (std::ranges::count(tokens, token) == 0) tokens.push_back(static_cast<Token>(token));
  };
  const bool is_sentencepiece = gguf.metadata["tokenizer.ggml.model"].text("") == "llama";
  for (const std::string_view kind : {"eos", "eot", "eom"}) {
    const Json option = gguf.metadata[fmt::format("tokenizer.ggml.{}_token_id", kind)];
    // The default is llama.cpp's. Some files write "none" as -1, or as its unsigned twin.
    const int fallback = is_sentencepiece && kind == "eos" ? 2 : -1;
    const std::int64_t id = option.integer(-1, UINT32_MAX, fallback);
    if (id >= 0 && id <= INT32_MAX) add(id);
  }
  // A file mostly names one of a model's several. As in llama.cpp, the rest are known by spelling.
  for (const char* spelling : {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>",
                               "<|eom_id|>", "<|end|>", "<end_of_turn>", "<eos>"}) {
    const auto found = std::ranges::find(gguf.tokens, spelling);
    if (found != gguf.tokens.end()) add(found - gguf.tokens.begin());
  }
  return tokens;
}

}  // namespace griffin::models
