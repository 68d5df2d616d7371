"""The operators in plain NumPy, for float64 operands, under the same names and arguments."""

import math

import numpy as np


def relu(x):
    return np.maximum(x, 0)


def silu(x):
    return x / (1 + np.exp(-x))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2)))


add = add_bias = np.add
matmul = np.matmul


def silu_mul(gate, up):
    return silu(gate) * up


def gelu_tanh_mul(gate, up):
    return gelu(gate, "tanh") * up


def embedding(ids, weight):
    return weight[ids]


def rope(x, positions, frequencies, interleaved=False, scale=1):
    pair = np.arange(len(frequencies))
    i, j = (2 * pair, 2 * pair + 1) if interleaved else (pair, pair + len(pair))
    turned = (x[..., i] + 1j * x[..., j]) * np.exp(1j * positions[:, None, :, None] * frequencies)
    out = x.copy()
    out[..., i], out[..., j] = scale * turned.real, scale * turned.imag
    return out


def variance(x, ddof=1):
    return x.var(ddof=ddof)


def rms_norm(x, weight=1, eps=1e-5, residual=0):
    x = x + residual
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight


def layer_norm(x, weight=1, bias=0, eps=1e-5, residual=0):
    x = x + residual
    return rms_norm(x - x.mean(-1, keepdims=True), weight, eps) + bias


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def linear(x, weight, bias=None, activation="none", residual=0):
    y = x @ weight.T + (0 if bias is None else bias)
    activated = {
        "none": y,
        "relu": relu(y),
        "silu": silu(y),
        "gelu": gelu(y),
        "gelu_tanh": gelu(y, "tanh"),
    }
    return activated[activation] + residual


def ffn(x, w1, b1, w2, b2, activation="gelu", approximate="none", residual=0):
    hidden = linear(x, w1, b1, "gelu_tanh" if approximate == "tanh" else activation)
    return linear(hidden, w2, b2, residual=residual)


def swiglu_mlp(x, gate, up, down):
    return (silu(x @ gate.T) * (x @ up.T)) @ down.T


def attention(
    q, k, v, causal=False, scale=None, mask=None, key_lengths=None, window=None, softcap=None
):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5)
    if softcap is not None:
        scores = softcap * np.tanh(scores / softcap)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    queries, keys = scores.shape[-2:]
    seen = keys if key_lengths is None else key_lengths[:, None, None, None]
    position = seen - 1 - np.arange(queries)[::-1, None]
    if window is not None:
        scores = np.where(abs(position - np.arange(keys)) < window, scores, -np.inf)
    if causal:
        seen = position + 1
    return softmax(np.where(np.arange(keys) < seen, scores, -np.inf)) @ v


def _one_sequence(q, k, v, causal, **options):
    """Each is [tokens, heads, size]."""
    return attention(*(x.swapaxes(0, 1)[None] for x in (q, k, v)), causal, **options)[0].swapaxes(
        0, 1
    )


def ragged_attention(q, k, v, starts, causal=False, **options):
    parts = zip(*(np.split(x, starts[1:-1]) for x in (q, k, v)), strict=True)
    return np.concatenate([_one_sequence(*part, causal, **options) for part in parts])


def paged_attention(q, k_cache, v_cache, starts, lengths, table, causal=False, **options):
    results = []
    for queries, length, blocks in zip(np.split(q, starts[1:-1]), lengths, table, strict=True):
        k, v = (np.concatenate(cache[blocks])[:length] for cache in (k_cache, v_cache))
        results.append(_one_sequence(queries, k, v, causal, **options))
    return np.concatenate(results)
