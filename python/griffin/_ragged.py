"""The operators of griffin.nn on ragged batches, whose sequences lie one after another."""

from typing import Literal

from . import _native
from ._operators import operator
from ._options import flag, integer, real
from ._shapes import attended, pooled
from ._types import Array, ArrayT

_Pooling = Literal["first", "last", "max", "mean", "mean_sqrt_length", "weighted_mean"]


def _attention_options(
    causal: bool,
    scale: float | None,
    window: int | None,
    softcap: float | None,
    max_queries: int | None,
) -> tuple[bool, float | None, int | None, float | None, int | None]:
    return (
        flag("causal", causal),
        None if scale is None else real("scale", scale),
        None if window is None else integer("window", window),
        None if softcap is None else real("softcap", softcap),
        None if max_queries is None else integer("max_queries", max_queries),
    )


@operator(shape=lambda a: attended(a.q.shape, a.v_cache.shape))
def paged_attention(
    q: ArrayT,
    k_cache: Array,
    v_cache: Array,
    query_starts: Array,
    key_lengths: Array,
    block_table: Array,
    causal: bool = False,
    *,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
    max_queries: int | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """`attention` over a paged KV cache, for prefill and decoding in one call.

    q: [tokens, heads, size]; k_cache, v_cache: [blocks, block_size, kv_heads, size], with any
    strides; query_starts: [sequences + 1], as `cu_seqlens_q`; key_lengths: [sequences], with this
    call's tokens; block_table: [sequences, max_blocks]. Indices are int32 or int64, and clamped.

    `max_queries` bounds one sequence's queries: pass 1 for a step that only decodes. The rows of
    tokens that belong to no sequence are not written.
    """
    options = _attention_options(causal, scale, window, softcap, max_queries)
    return _native.paged_attention(
        q, k_cache, v_cache, query_starts, key_lengths, block_table, *options, out
    )


@operator(shape=lambda a: attended(a.q.shape, a.v.shape), autocast="lower")
def ragged_attention(
    q: ArrayT,
    k: Array,
    v: Array,
    query_starts: Array,
    causal: bool = False,
    *,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
    max_queries: int | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """`paged_attention` with no cache, as in an encoder. k, v: [tokens, kv_heads, size]."""
    options = _attention_options(causal, scale, window, softcap, max_queries)
    return _native.ragged_attention(q, k, v, query_starts, *options, out)


@operator(writes="k_cache v_cache")
def append_paged_kv(k: Array, v: Array, slots: Array, k_cache: Array, v_cache: Array) -> None:
    """Writes token t into slot slots[t] % block_size of block slots[t] // block_size.

    k, v: [tokens, kv_heads, size]; slots: int32 or int64 [tokens], as vLLM's `slot_mapping`. A
    token whose slot is outside the cache, such as -1, is left out.
    """
    _native.append_paged_kv(k, v, slots, k_cache, v_cache)


@operator(shape=lambda a: pooled(a.x.shape, a.starts.shape), dtype="float32", autocast="off")
def pool(
    x: ArrayT, starts: Array, pooling: _Pooling = "mean", *, out: ArrayT | None = None
) -> ArrayT:
    """One float32 row for each sequence. x: [tokens, columns]; starts: [sequences + 1]."""
    return _native.pool(x, starts, str(pooling), out)


@operator(
    shape=lambda a: a.logits.shape[:1],
    dtype="int32",
    autocast="off",
    batched="logits seeds offsets temperature top_k top_p min_p repetition_penalty",
    batches_if=lambda a: a.history is None,
)
def sample(
    logits: ArrayT,
    seeds: Array | None = None,
    offsets: Array | None = None,
    *,
    temperature: Array | None = None,
    top_k: Array | None = None,
    top_p: Array | None = None,
    min_p: Array | None = None,
    repetition_penalty: Array | None = None,
    history: Array | None = None,
    history_starts: Array | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """An int32 token for each row of [rows, vocabulary] logits, or -1 if they are not finite.

    Each setting is an array with a value a row, float32 or else int32 or int64, and means what it
    does in transformers. A draw depends on its row's seed and offset alone. Without seeds, or at a
    temperature of 0, a row takes its likeliest token. A row is penalised for the tokens
    history[history_starts[row] : history_starts[row + 1]].
    """
    settings = temperature, top_k, top_p, min_p, repetition_penalty
    return _native.sample(logits, seeds, offsets, *settings, history, history_starts, out)


@operator(
    shape=lambda a: a.logits.shape[:1], dtype="float32", autocast="off", batched="logits tokens"
)
def log_probabilities(logits: ArrayT, tokens: Array, *, out: ArrayT | None = None) -> ArrayT:
    """log(softmax(logits[i])[tokens[i]]) for each row, in float32."""
    return _native.log_probabilities(logits, tokens, out)
