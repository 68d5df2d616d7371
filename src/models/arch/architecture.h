/// A model as data: its layers, and the names of their tensors. A family fills this in from
/// config.json, and nothing after that knows which family it was.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "griffin/nn/elementwise.h"

namespace griffin::models {

enum class NormKind : std::uint8_t {
  rms_norm,
  layer_norm,  ///< It has a bias.
};

enum class MlpKind : std::uint8_t {
  swiglu,  ///< down(silu(gate(x)) * up(x)), with no biases.
  geglu,   ///< The same with GELU's tanh form.
  gelu,    ///< down(gelu(up(x))), with biases.
};

struct Rope {
  std::vector<float> frequencies;  ///< Fewer than head_dim / 2 turn only part of a head.
  float scale = 1;
};

/// What may differ from one layer to the next.
struct LayerConfig {
  float attention_scale = 1;
  std::optional<std::int64_t> sliding_window{};
  std::optional<int> rope{};  ///< Among the architecture's.
};

/// Module names, to which ".weight" and ".bias" are added. One that the model lacks is empty.
struct TensorNames {
  /// It comes before all but `lm_head`, unless the model was saved without its head.
  std::string_view prefix;
  std::string_view token_embedding;
  std::string_view position_embedding{};
  std::string_view type_embedding{};
  std::string_view outer_norm;  ///< After a decoder's last layer, or before an encoder's first.
  std::string_view lm_head = "lm_head";

  /// The rest are within a layer, as in "layers.0.mlp.up_proj".
  std::string_view layers;
  std::string_view attention_norm;
  std::vector<std::string_view> qkv;  ///< Three projections, or one that is already fused.
  std::string_view attention_output;
  std::string_view mlp_norm;
  std::string_view gate{};  ///< If it is also `up`, that one tensor holds both.
  std::string_view up;
  std::string_view down;

  bool transposed = false;  ///< The layers' linear weights are stored as [in, out].
  /// In q and k, the two rows that RoPE turns together are stored side by side.
  bool interleaved_heads = false;

  std::string_view q_norm{};  ///< Of each head, before RoPE.
  std::string_view k_norm{};
  std::string_view attention_output_norm{};  ///< Before the residual is added, as is the next.
  std::string_view mlp_output_norm{};

  /// A cross-encoder's head, in full: classifier(tanh(pooler(the first token))).
  std::string_view pooler{};
  std::string_view classifier{};
};

/// A decoder, which is causal and normalises before attention and the MLP, or else an encoder,
/// whose tokens all see each other and which normalises after them.
struct Architecture {
  std::string_view model_type;
  bool is_encoder = false;

  std::int64_t vocabulary = 0;
  std::int64_t hidden = 0;
  std::int64_t intermediate = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;  ///< Fewer than `heads` is grouped-query attention (GQA).
  std::int64_t head_dim = 0;
  std::vector<LayerConfig> layers;

  std::int64_t max_positions = 0;
  std::string max_positions_source;    ///< The option that sets it, for errors.
  std::int64_t learned_positions = 0;  ///< Rows of the position embedding, if there is one.
  std::vector<Rope> ropes;
  /// RoBERTa gives this token its own id as a position, and counts the others on from there.
  std::optional<std::int64_t> padding_token;
  std::int64_t token_types = 0;
  bool score_is_sigmoid = false;  ///< Of a cross-encoder's logit.

  NormKind norm = NormKind::rms_norm;
  float norm_eps = 0;
  float norm_offset = 0;      ///< Added to the norms' stored weights.
  float embedding_scale = 1;  ///< Other than 1 only with RMSNorm and both output norms.
  MlpKind mlp = MlpKind::swiglu;
  nn::GeluApproximation gelu = nn::GeluApproximation::tanh;
  bool qkv_bias = false;
  bool attention_output_bias = false;
  bool tied_embeddings = false;

  TensorNames names;

  [[nodiscard]] std::int64_t q_width() const { return heads * head_dim; }
  [[nodiscard]] std::int64_t kv_width() const { return kv_heads * head_dim; }
  [[nodiscard]] std::int64_t qkv_width() const { return q_width() + 2 * kv_width(); }
};

}  // namespace griffin::models
