/// Attention for a ragged batch, whose sequences lie one after another with no padding.
///
/// `query_starts`, `key_lengths` and `block_table` are int32 or int64, on q's device. A captured
/// graph reads them on each replay. Their values are clamped, so a wrong one gives its sequence a
/// wrong result but never reaches outside a tensor.
#pragma once

#include <cstdint>
#include <optional>

#include "griffin/buffer.h"
#include "griffin/device.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// All but `max_queries` mean what they do in `AttentionOptions`, within each sequence.
struct RaggedAttentionOptions {
  bool causal = false;
  std::optional<float> scale{};
  std::optional<std::int64_t> window{};
  std::optional<float> softcap{};

  /// No sequence has more queries than this, and a count above it is clamped. It saves a GPU work:
  /// pass 1 for a step that only decodes.
  std::optional<std::int64_t> max_queries{};

  /// A promise that no kernel which may still be running writes the starts, the lengths or the
  /// table. Hopper then looks the keys up while the kernel before the call ends. It holds unless
  /// they come from `sample`, or from a kernel of yours that launches its PDL dependents early.
  bool indices_are_final = false;
};

/// `attention` over a paged KV cache, for prefill and decoding in one call.
///
/// q: [tokens, heads, head_dim]; out: [tokens, heads, value_dim].
/// k_cache: [blocks, block_size, kv_heads, head_dim]; v_cache: the same with value_dim. That is the
/// NHD layout of vLLM and FlashInfer. For HND, pass a view with the middle axes swapped.
/// query_starts: [sequences + 1], FlashAttention's `cu_seqlens_q`. Sequence i has the tokens from
/// query_starts[i] up to query_starts[i + 1], which may be none. Other rows of `out` are left
/// alone. key_lengths: [sequences], counting the keys of this call's tokens, which come last.
/// block_table: [sequences, max_blocks]. Key j of sequence i is in slot j % block_size of block
/// block_table[i, j / block_size]. Entries and slots past its length may hold anything.
void paged_attention(const ConstTensorView& q, const ConstTensorView& k_cache,
                     const ConstTensorView& v_cache, const ConstTensorView& query_starts,
                     const ConstTensorView& key_lengths, const ConstTensorView& block_table,
                     const TensorView& out, const RaggedAttentionOptions& options = {},
                     const Workspace& workspace = {}, StreamView stream = {});

/// Writes token t into slot slots[t] % block_size of block slots[t] / block_size of each cache, as
/// vLLM's `slot_mapping` does. A token whose slot is outside the cache, such as -1, is left out.
/// k: [tokens, kv_heads, head_dim]; v: the same with value_dim; slots: int32 or int64 [tokens].
/// The caches are those of `paged_attention`. They may interleave, but share no element.
void append_paged_kv(const ConstTensorView& k, const ConstTensorView& v,
                     const ConstTensorView& slots, const TensorView& k_cache,
                     const TensorView& v_cache, StreamView stream = {});

/// `paged_attention` with no cache, as an encoder needs: a sequence's keys are its own tokens.
/// k: [tokens, kv_heads, head_dim]; v: [tokens, kv_heads, value_dim].
void ragged_attention(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
                      const ConstTensorView& query_starts, const TensorView& out,
                      const RaggedAttentionOptions& options = {}, const Workspace& workspace = {},
                      StreamView stream = {});

/// The bytes of workspace that serve either attention for up to these tokens and heads, as
/// `attention_workspace_size` does for `attention`.
std::int64_t ragged_attention_workspace_size(std::int64_t tokens, std::int64_t heads,
                                             std::int64_t head_dim, DType dtype, Device device);

}  // namespace griffin::nn
