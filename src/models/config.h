/// What config.json says about a model's arithmetic, whichever way its family spells it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "griffin/models.h"
#include "griffin/nn/elementwise.h"

namespace griffin::models {

enum class Family : std::uint8_t {
  gpt2,   ///< Learned positions, LayerNorm and a GELU block.
  llama,  ///< Rotary positions, RMSNorm and a SwiGLU block.
};

struct Config {
  std::string model_type;
  Family family = Family::llama;

  std::int64_t vocabulary = 0;
  std::int64_t hidden = 0;
  std::int64_t intermediate = 0;
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_size = 0;

  std::int64_t most_positions = 0;
  std::string most_positions_key;  ///< The option that sets that limit.

  float norm_eps = 0;
  bool tied_embeddings = false;
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool scale_by_head_size = true;
  bool scale_by_layer = false;
  nn::GeluApproximation gelu = nn::GeluApproximation::tanh;
  std::vector<float> rope_frequencies;

  std::vector<Token> end_tokens;

  [[nodiscard]] std::int64_t qkv_width() const { return (heads + 2 * kv_heads) * head_size; }
  [[nodiscard]] float attention_scale(std::int64_t layer) const;
};

/// Throws, naming it, at any option that would change the arithmetic and is not implemented.
Config read_config(const std::filesystem::path& folder);

}  // namespace griffin::models
