"""Transformer operators for inference, with PyTorch's argument order and layouts.

The operands of a call share one device and one type: float32, float16 or bfloat16. The result is
written into `out` if that is given, and is otherwise a new array of the first operand's kind.
`linear`, `ffn` and `swiglu_mlp` also take float32 activations with 16-bit weights.
"""

from typing import TYPE_CHECKING, Literal, Self

from . import _native
from ._operators import constant, new_key, operator
from ._options import flag, integer, real
from ._ragged import (
    append_paged_kv,
    log_probabilities,
    paged_attention,
    pool,
    ragged_attention,
    sample,
)
from ._shapes import attended, broadcast, product, projected
from ._types import Array, ArrayT, Passed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = [
    "PackedWeight",
    "add",
    "add_bias",
    "append_kv",
    "append_paged_kv",
    "attention",
    "embedding",
    "ffn",
    "gelu",
    "gelu_tanh_mul",
    "layer_norm",
    "linear",
    "log_probabilities",
    "matmul",
    "paged_attention",
    "pool",
    "prepare_qkv",
    "qkv_projection",
    "ragged_attention",
    "relu",
    "rms_norm",
    "rope",
    "rope_frequencies",
    "sample",
    "silu",
    "silu_mul",
    "softmax",
    "swiglu_mlp",
    "variance",
]

_Activation = Literal["none", "relu", "silu", "gelu", "gelu_tanh"]


class PackedWeight(_native.PackedWeight):
    """A copy of an [out, in] weight, in the order that its device reads fastest.

    It stands in for a weight in `linear`, `ffn`, `swiglu_mlp`, `qkv_projection` and `embedding`.

    With `quantize`, it keeps a code for each weight and a scale for each `group` of a row: a power
    of two from 32, or 0 for the whole row. That defaults to 32, and for fp8 to 0. `zero_points`
    gives each group of integers an offset too. `fp8_activations` lets a Hopper GPU round the
    activations to fp8 as well.
    """

    def __init__(
        self,
        weight: Array,
        quantize: Literal["int8", "int4", "fp8"] | None = None,
        *,
        group: int | None = None,
        zero_points: bool = False,
        fp8_activations: bool = False,
    ) -> None:
        super().__init__(
            weight,
            None if quantize is None else str(quantize),
            None if group is None else integer("group", group),
            flag("zero_points", zero_points),
            flag("fp8_activations", fp8_activations),
        )
        self._key = new_key(self)

    def __deepcopy__(self, memo: object) -> Self:
        """It never changes, so copies of a model share it."""
        return self

    def dequantize(self, out: ArrayT) -> ArrayT:
        """Writes a quantised weight's values into `out`, of any floating-point type."""
        return _native.dequantize(self, out)


@operator(batched="x")
def relu(x: ArrayT, *, out: ArrayT | None = None) -> ArrayT:
    """max(x, 0). A NaN stays NaN."""
    return _native.relu(x, out)


@operator(batched="x")
def silu(x: ArrayT, *, out: ArrayT | None = None) -> ArrayT:
    """x / (1 + exp(-x))."""
    return _native.silu(x, out)


@operator(batched="x")
def gelu(
    x: ArrayT, approximate: Literal["none", "tanh"] = "none", *, out: ArrayT | None = None
) -> ArrayT:
    """x/2 * (1 + erf(x / sqrt(2))), or GPT-2's tanh form of it."""
    return _native.gelu(x, str(approximate), out)


@operator(
    shape=lambda a: broadcast(a.x.shape, a.y.shape),
    batched="x y",
    batches_if=lambda a: a.x.shape == a.y.shape,
)
def add(x: ArrayT, y: Array, *, out: ArrayT | None = None) -> ArrayT:
    """x + y. The shapes broadcast as in NumPy."""
    return _native.add(x, y, out)


@operator(batched="x")
def add_bias(x: ArrayT, bias: Array, *, out: ArrayT | None = None) -> ArrayT:
    """x + bias. x: [..., columns]; bias: [columns]."""
    return _native.add_bias(x, bias, out)


@operator(batched="gate up")
def silu_mul(gate: ArrayT, up: Array, *, out: ArrayT | None = None) -> ArrayT:
    """silu(gate) * up, both of one shape."""
    return _native.silu_mul(gate, up, out)


@operator(batched="gate up")
def gelu_tanh_mul(gate: ArrayT, up: Array, *, out: ArrayT | None = None) -> ArrayT:
    """gelu(gate, "tanh") * up, both of one shape."""
    return _native.gelu_tanh_mul(gate, up, out)


@operator(
    shape=lambda a: (*a.ids.shape, *a.weight.shape[1:]),
    dtype="weight",
    autocast="off",
    batched="ids",
    batches_if=lambda a: True,
)
def embedding(ids: ArrayT, weight: Array | PackedWeight, *, out: ArrayT | None = None) -> ArrayT:
    """weight[ids]. ids: int32 or int64; weight: [rows, width].

    An id outside [0, rows) is an error on the CPU, and gives a row of NaN on a GPU.
    """
    return _native.embedding(ids, weight, out)


@constant
def _rope_frequencies(*settings: Passed) -> tuple[float, ...]:
    return tuple(_native.rope_frequencies(*settings))


def rope_frequencies(
    size: int,
    theta: float = 10000.0,
    *,
    rope_type: Literal["default", "linear", "llama3", "yarn"] = "default",
    factor: float = 1.0,
    low_freq_factor: float = 1.0,
    high_freq_factor: float = 4.0,
    original_max_position_embeddings: int = 8192,
    beta_fast: float = 32.0,
    beta_slow: float = 1.0,
    truncate: bool = True,
) -> "NDArray[np.float32]":
    """The size / 2 frequencies for `rope`. The keywords are those of a model's `rope_scaling`."""
    import numpy as np  # The griffin command starts sooner without it.

    frequencies = _rope_frequencies(
        integer("size", size),
        real("theta", theta),
        str(rope_type),
        real("factor", factor),
        real("low_freq_factor", low_freq_factor),
        real("high_freq_factor", high_freq_factor),
        integer("original_max_position_embeddings", original_max_position_embeddings),
        real("beta_fast", beta_fast),
        real("beta_slow", beta_slow),
        flag("truncate", truncate),
    )
    return np.array(frequencies, np.float32)


@operator(batched="x positions")
def rope(
    x: ArrayT,
    positions: Array,
    frequencies: Array,
    *,
    interleaved: bool = False,
    scale: float = 1.0,
    out: ArrayT | None = None,
) -> ArrayT:
    """Turns pair i of each head through position * frequencies[i], and copies what is left.

    Pair i is (x[i], x[i + pairs]) as in Llama, or if `interleaved` (x[2i], x[2i + 1]) as in GPT-J.
    x: [batch, heads, length, size]; positions: int32 or int64 [batch, length];
    frequencies: float32 [pairs], at most size / 2. `scale` multiplies what turns, as YaRN needs.
    """
    interleaved = flag("interleaved", interleaved)
    return _native.rope(x, positions, frequencies, interleaved, real("scale", scale), out)


@operator(writes="k_cache v_cache")
def append_kv(k: Array, v: Array, positions: Array, k_cache: Array, v_cache: Array) -> None:
    """Writes token t of sequence b into slot positions[b] + t of each cache.

    k, v: [batch, heads, length, size]; positions: int32 or int64 [batch];
    k_cache, v_cache: [batch, heads, capacity, size].
    """
    _native.append_kv(k, v, positions, k_cache, v_cache)


@operator(shape=lambda a: (), autocast="off")
def variance(x: ArrayT, ddof: int = 1, *, out: ArrayT | None = None) -> ArrayT:
    """The variance of all n elements, as an array with no dimensions; 0 if n <= max(1, ddof).

    `out` has one element, of x's type or float32.
    """
    return _native.variance(x, integer("ddof", ddof), out)


@operator(writes="residual_out", batched="x residual residual_out")
def layer_norm(
    x: ArrayT,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    *,
    residual: Array | None = None,
    residual_out: Array | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the last dimension.

    With `residual`, x + residual is normalised instead, and `residual_out` receives that sum.
    """
    return _native.layer_norm(x, weight, bias, real("eps", eps), residual, residual_out, out)


@operator(writes="residual_out", batched="x residual residual_out")
def rms_norm(
    x: ArrayT,
    weight: Array | None = None,
    eps: float = 1e-5,
    *,
    residual: Array | None = None,
    residual_out: Array | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """x / sqrt(mean(x * x) + eps) * weight, over the last dimension. See `layer_norm`."""
    return _native.rms_norm(x, weight, real("eps", eps), residual, residual_out, out)


@operator(batched="x")
def softmax(x: ArrayT, *, out: ArrayT | None = None) -> ArrayT:
    """exp(x) / sum(exp(x)), over the last dimension. A row that is all -inf gives zeros."""
    return _native.softmax(x, out)


@operator(
    shape=lambda a: product(a.a.shape, a.b.shape),
    autocast="lower",
    batched="a",
    batches_if=lambda a: len(a.a.shape) > 0 and len(a.b.shape) <= 2,
)
def matmul(a: ArrayT, b: Array, *, out: ArrayT | None = None) -> ArrayT:
    """a @ b, as in NumPy: batch dimensions broadcast, and either operand may be a vector."""
    return _native.matmul(a, b, out)


@operator(
    shape=lambda a: projected(a.x.shape, a.weight.shape), autocast="lower", batched="x residual"
)
def linear(
    x: ArrayT,
    weight: Array | PackedWeight,
    bias: Array | None = None,
    *,
    activation: _Activation = "none",
    residual: Array | None = None,
    norm_weight: Array | None = None,
    norm_eps: float = 1e-5,
    out: ArrayT | None = None,
) -> ArrayT:
    """activation(x @ weight.T + bias) + residual. x: [..., in]; weight: [out, in].

    With `norm_weight`, it reads `rms_norm(x, norm_weight, norm_eps)` in place of x.
    """
    eps = real("norm_eps", norm_eps)
    return _native.linear(x, weight, bias, str(activation), residual, norm_weight, eps, out)


@operator(autocast="lower", batched="x residual")
def ffn(
    x: ArrayT,
    w1: Array | PackedWeight,
    b1: Array | None,
    w2: Array | PackedWeight,
    b2: Array | None,
    *,
    activation: _Activation = "gelu",
    approximate: Literal["none", "tanh"] = "none",
    residual: Array | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """activation(x @ w1.T + b1) @ w2.T + b2 + residual, the feed-forward block of GPT-2 and OPT.

    `approximate` chooses the form of "gelu".
    """
    return _native.ffn(x, w1, b1, w2, b2, str(activation), str(approximate), residual, out)


@operator(autocast="lower", batched="x residual")
def swiglu_mlp(
    x: ArrayT,
    gate: Array | PackedWeight,
    up: Array | PackedWeight,
    down: Array | PackedWeight,
    *,
    residual: Array | None = None,
    norm_weight: Array | None = None,
    norm_eps: float = 1e-5,
    out: ArrayT | None = None,
) -> ArrayT:
    """(silu(x @ gate.T) * (x @ up.T)) @ down.T + residual, the feed-forward block of Llama.

    The norm is that of `linear`.
    """
    eps = real("norm_eps", norm_eps)
    return _native.swiglu_mlp(x, gate, up, down, residual, norm_weight, eps, out)


@operator(shape=lambda a: projected(a.x.shape, a.weight.shape), writes="k_cache v_cache")
def qkv_projection(
    x: ArrayT,
    weight: Array | PackedWeight,
    bias: Array | None,
    slots: Array,
    k_cache: Array,
    v_cache: Array,
    *,
    norm_weight: Array | None = None,
    norm_eps: float = 1e-5,
    positions: Array | None = None,
    frequencies: Array | None = None,
    interleaved: bool = False,
    scale: float = 1.0,
    out: ArrayT | None = None,
) -> ArrayT:
    """`linear`, then `rope` on q and k if there are `positions`, then `append_paged_kv`.

    x: [tokens, hidden]; weight: [(heads + 2 * kv_heads) * size, hidden], the rows of q, k and v in
    that order; positions, slots: [tokens]. The result has all three, side by side.
    """
    eps = real("norm_eps", norm_eps)
    rotation = positions, frequencies, flag("interleaved", interleaved), real("scale", scale)
    return _native.qkv_projection(
        x, weight, bias, slots, k_cache, v_cache, norm_weight, eps, *rotation, out
    )


@operator(writes="k_cache v_cache")
def prepare_qkv(
    x: ArrayT,
    slots: Array,
    k_cache: Array,
    v_cache: Array,
    *,
    q_norm_weight: Array | None = None,
    k_norm_weight: Array | None = None,
    norm_eps: float = 1e-5,
    positions: Array | None = None,
    frequencies: Array | None = None,
    interleaved: bool = False,
    scale: float = 1.0,
    out: ArrayT | None = None,
) -> ArrayT:
    """What `qkv_projection` does after its product.

    x: [tokens, (heads + 2 * kv_heads) * size]. With the two weights, which are [size], each head of
    q and k first goes through `rms_norm`.
    """
    eps = real("norm_eps", norm_eps)
    rotation = positions, frequencies, flag("interleaved", interleaved), real("scale", scale)
    return _native.prepare_qkv(
        x, slots, k_cache, v_cache, q_norm_weight, k_norm_weight, eps, *rotation, out
    )


@operator(
    shape=lambda a: attended(a.q.shape, a.v.shape),
    autocast="lower",
    batched="q k v key_lengths",
    batches_if=lambda a: a.mask is None or len(a.mask.shape) < 4,
)
def attention(
    q: ArrayT,
    k: Array,
    v: Array,
    causal: bool = False,
    *,
    scale: float | None = None,
    mask: Array | None = None,
    key_lengths: Array | None = None,
    window: int | None = None,
    softcap: float | None = None,
    out: ArrayT | None = None,
) -> ArrayT:
    """softmax(scale * q @ k.T + mask) @ v, over [batch, heads, length, size].

    k and v may have fewer heads than q. v may have another size, which the result takes.
    `causal` aligns at the last query, as a KV cache needs, where PyTorch aligns at the first.
    A boolean mask is true to attend. `key_lengths` is int32 or int64 [batch]: how many keys each
    sequence uses. The default scale is 1 / sqrt(q's size).

    A query sees only the keys fewer than `window` positions away. With `softcap`, a scaled score s
    becomes softcap * tanh(s / softcap), before the mask.
    """
    scale = None if scale is None else real("scale", scale)
    window = None if window is None else integer("window", window)
    softcap = None if softcap is None else real("softcap", softcap)
    return _native.attention(
        q, k, v, flag("causal", causal), scale, mask, key_lengths, window, softcap, out
    )
