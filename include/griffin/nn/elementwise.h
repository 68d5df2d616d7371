/// Element-wise operators, and those that move rows. griffin/nn.h has the rules that all share.
///
/// Unless a function says otherwise, `out` has the shape of the first input. It may be the very
/// same view as any input of that shape, and otherwise overlaps none.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// out = max(x, 0). A NaN stays NaN.
void relu(const ConstTensorView& x, const TensorView& out, StreamView stream = {});

/// out = x / (1 + exp(-x))
void silu(const ConstTensorView& x, const TensorView& out, StreamView stream = {});

/// The two forms differ by up to 4.7e-4, so use the one that the model was trained with.
enum class GeluApproximation : std::uint8_t {
  none,  ///< x/2 * (1 + erf(x/√2))
  tanh,  ///< x/2 * (1 + tanh(√(2/π) * (x + 0.044715x³))), as in GPT-2.
};

struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
};

void gelu(const ConstTensorView& x, const TensorView& out, const GeluOptions& options = {},
          StreamView stream = {});

/// out = x + y. The shapes broadcast as in NumPy, to that of `out`.
void add(const ConstTensorView& x, const ConstTensorView& y, const TensorView& out,
         StreamView stream = {});

/// out = x + bias. x: [..., columns]; bias: [columns].
void add_bias(const ConstTensorView& x, const ConstTensorView& bias, const TensorView& out,
              StreamView stream = {});

/// out = silu(gate) * up, all of one shape.
void silu_mul(const ConstTensorView& gate, const ConstTensorView& up, const TensorView& out,
              StreamView stream = {});

/// out = gelu(gate) * up, in the tanh form: the GeGLU of Gemma.
void gelu_tanh_mul(const ConstTensorView& gate, const ConstTensorView& up, const TensorView& out,
                   StreamView stream = {});

/// out[...] = weight[ids[...]]. ids: int32 or int64; weight: [rows, width]; out: [..., width], of
/// the weight's type or float32.
/// An id outside [0, rows) is an error on the CPU, and gives a row of NaN on a GPU.
void embedding(const ConstTensorView& ids, const ConstTensorView& weight, const TensorView& out,
               StreamView stream = {});

/// A model's `rope_theta` and `rope_scaling`, under the names in its config.json.
struct RopeConfig {
  double theta = 10000;
  std::string rope_type = "default";  ///< Or "linear", "llama3" or "yarn", and no other.
  double factor = 1;                  ///< For all but "default".
  double low_freq_factor = 1;         ///< This and the next are for "llama3".
  double high_freq_factor = 4;
  std::int64_t original_max_position_embeddings = 8192;  ///< For "llama3" and "yarn".
  double beta_fast =
      32;  ///< This and the rest are for "yarn", which also needs RopeOptions::scale.
  double beta_slow = 1;
  bool truncate = true;
};

/// The `head_dim / 2` frequencies of a head, in radians a position. For a partial rotation,
/// `head_dim` counts only the elements that turn.
std::vector<float> rope_frequencies(std::int64_t head_dim, const RopeConfig& config = {});

/// Which elements of a head make pair i, of `pairs`.
enum class RopePairing : std::uint8_t {
  halves,       ///< x[i] and x[i + pairs], as in GPT-NeoX and Hugging Face's Llama.
  interleaved,  ///< x[2i] and x[2i + 1], as in GPT-J.
};

struct RopeOptions {
  RopePairing pairing = RopePairing::halves;
  /// Multiplies the elements that turn. It is YaRN's `attention_factor`, by default 1 + ln(factor)
  /// / 10.
  float scale = 1;
};

/// Rotary position embedding: turns pair i of each head through the angle position *
/// frequencies[i]. The elements after the first 2 * pairs are copied. x: [batch, heads, length,
/// head_dim]; positions: int32 or int64 [batch, length]; frequencies: float32 [pairs], at most
/// head_dim / 2. All are on one device.
void rope(const ConstTensorView& x, const ConstTensorView& positions,
          const ConstTensorView& frequencies, const TensorView& out, RopePairing pairing,
          StreamView stream = {});

void rope(const ConstTensorView& x, const ConstTensorView& positions,
          const ConstTensorView& frequencies, const TensorView& out, const RopeOptions& options,
          StreamView stream = {});

/// With RopePairing::halves.
void rope(const ConstTensorView& x, const ConstTensorView& positions,
          const ConstTensorView& frequencies, const TensorView& out, StreamView stream = {});

/// Writes token t of sequence b into slot positions[b] + t of each cache.
/// k, v: [batch, heads, length, head_dim]; positions: int32 or int64 [batch];
/// k_cache, v_cache: [batch, heads, capacity, head_dim], overlapping nothing else.
/// A slot outside [0, capacity) is an error on the CPU. A GPU leaves that token out.
void append_kv(const ConstTensorView& k, const ConstTensorView& v, const ConstTensorView& positions,
               const TensorView& k_cache, const TensorView& v_cache, StreamView stream = {});

}  // namespace griffin::nn
