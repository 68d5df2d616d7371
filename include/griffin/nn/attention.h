/// Scaled dot-product attention (FlashAttention), for prefill and for decoding from a KV cache.
#pragma once

#include <cstdint>
#include <optional>

#include "griffin/buffer.h"
#include "griffin/device.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// A query sees a key only if `causal`, `mask`, `key_lengths` and `window` all let it.
struct AttentionOptions {
  /// The last query sees every key of its sequence, and each query before it one fewer.
  /// PyTorch's `is_causal` aligns at the first query instead.
  bool causal = false;

  /// Multiplies q·kᵀ. The default is 1 / sqrt(head_dim).
  std::optional<float> scale{};

  /// Broadcasts to [batch, heads, queries, keys]. A boolean is true to attend. A mask in float32 or
  /// q's type is added to the scaled scores, and hides a key where it is minus infinity.
  std::optional<ConstTensorView> mask{};

  /// int32 or int64 [batch], on q's device: how many of its keys each sequence uses, clamped to
  /// [0, keys]. The rest of k and v may hold anything. A captured graph reads the lengths on each
  /// replay.
  std::optional<ConstTensorView> key_lengths{};

  /// At least 1. A query sees only the keys that are fewer positions away than this, with positions
  /// aligned as for `causal`. The two together are Hugging Face's `sliding_window`.
  std::optional<std::int64_t> window{};

  /// Positive and finite. A scaled score s becomes softcap·tanh(s / softcap), before the mask.
  std::optional<float> softcap{};
};

/// out = softmax(scale·q·kᵀ + mask)·v, and zeros for a query that sees no key.
/// q: [batch, heads, queries, head_dim]; k: [batch, kv_heads, keys, head_dim];
/// v: [batch, kv_heads, keys, value_dim]; out: [batch, heads, queries, value_dim].
/// head_dim and value_dim are at most 256.
/// With grouped-query attention (GQA), head h reads KV head h / (heads / kv_heads).
/// `out` overlaps no input.
void attention(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
               const TensorView& out, const AttentionOptions& options = {},
               const Workspace& workspace = {}, StreamView stream = {});

/// The bytes of workspace that serve `attention` for up to this batch, heads and queries, with any
/// keys and options. Where value_dim is the larger, pass it as `head_dim`. Copies of strided or
/// unaligned operands are not part of it.
std::int64_t attention_workspace_size(std::int64_t batch, std::int64_t heads, std::int64_t queries,
                                      std::int64_t head_dim, DType dtype, Device device);

}  // namespace griffin::nn
