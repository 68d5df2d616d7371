"""The operators on ragged batches, from Python. The C++ tests go through their cases."""

import numpy as np
import pytest
from kinds import load_kind
from tiny_models import attend, softmax

import griffin
from griffin import nn

RANDOM = np.random.default_rng(1)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def integers(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("name", ["torch", "torch_cuda"])
@pytest.mark.parametrize(
    ("shape", "split"),
    [
        pytest.param((2, 5, 4, 2, 16), lambda cache: cache, id="vLLM"),
        pytest.param((5, 2, 4, 2, 16), lambda cache: cache.unbind(1), id="NHD"),
        pytest.param((5, 2, 2, 4, 16), lambda cache: cache.transpose(2, 3).unbind(1), id="HND"),
    ],
)
def test_the_caches_of_vllm_and_flashinfer_work_as_they_are(name, shape, split):
    kind = load_kind(name)
    q, k, v = normal(7, 4, 16), normal(7, 2, 16), normal(7, 2, 16)
    caches = split(kind.put(np.full(shape, np.nan, np.float32)))
    nn.append_paged_kv(*map(kind.put, (k, v, integers(12, 13, 14, 15, 0, 8, 9))), *caches)
    indices = integers(0, 5, 7), integers(5, 2), integers([3, 0], [2, -1])
    actual = nn.paged_attention(kind.put(q), *caches, *map(kind.put, indices), causal=True)
    expected = np.concatenate([attend(q[r], k[r], v[r], 0.25) for r in (slice(5), slice(5, 7))])
    np.testing.assert_allclose(kind.get(actual).reshape(7, -1), expected, 0, 1e-5)


@pytest.mark.parametrize("name", ["numpy", "torch_cuda"])
def test_the_fused_operators_match_float64(name):
    kind = load_kind(name)
    x, scales, weight, down = normal(1, 8), normal(8), normal(16, 8), normal(8, 16)
    normed = x.astype(np.float64) / np.sqrt(np.mean(x**2) + 0.5) * scales
    product = normed @ weight.T
    norm = {"norm_weight": kind.put(scales), "norm_eps": 0.5}
    row, matrix = kind.put(x), nn.PackedWeight(kind.put(weight))

    def check(actual, expected):
        np.testing.assert_allclose(kind.get(actual), expected, 1e-5, 1e-4)

    check(nn.linear(row, matrix, **norm), product)
    block = nn.swiglu_mlp(row, matrix, matrix, kind.put(down), residual=row, **norm)
    check(block, product**2 / (1 + np.exp(-product)) @ down.T + x)

    keys, values = (kind.put(np.zeros((2, 3, 1, 4), np.float32)) for _ in range(2))
    operands = row, matrix, None, kind.put(integers(4)), keys, values
    rates = np.array([1, 0.25], np.float32)
    rotation = {"positions": kind.put(integers(3)), "frequencies": kind.put(rates)}
    heads = product.reshape(4, 2, 2)
    turned = (heads[:3, 0] + 1j * heads[:3, 1]) * 2 * np.exp(3j * rates.astype(np.float64))
    heads[:3] = np.stack([turned.real, turned.imag], 1)
    check(nn.qkv_projection(*operands, **norm, **rotation, scale=2), heads.reshape(1, 16))
    check(keys[1, 1, 0], heads[2].ravel())
    check(values[1, 1, 0], heads[3].ravel())
    with pytest.raises(griffin.Error, match="positions and frequencies must be given together"):
        nn.qkv_projection(*operands, positions=rotation["positions"])


@pytest.mark.parametrize("name", ["numpy", "torch_cuda"])
def test_prepare_qkv_normalises_turns_and_appends(name):
    kind = load_kind(name)
    x, gains, rates = normal(2, 32), normal(2, 8), nn.rope_frequencies(8)
    keys, values = (kind.put(np.zeros((2, 3, 1, 8), np.float32)) for _ in range(2))
    operands = kind.put(x), kind.put(integers(4, 0)), keys, values
    norms = {"q_norm_weight": kind.put(gains[0]), "k_norm_weight": kind.put(gains[1])}
    rotation = {"positions": kind.put(integers(3, 8)), "frequencies": kind.put(rates)}
    result = nn.prepare_qkv(*operands, **norms, norm_eps=0.5, **rotation)

    heads = x.astype(np.float64).reshape(2, 4, 8)
    normed = heads[:, :3] / np.sqrt((heads[:, :3] ** 2).mean(2, keepdims=True) + 0.5)
    normed *= gains[[0, 0, 1]]
    turned = (normed[..., :4] + 1j * normed[..., 4:]) * np.exp(1j * np.outer([3, 8], rates))[
        :, None
    ]
    heads[:, :3] = np.concatenate([turned.real, turned.imag], 2)
    np.testing.assert_allclose(kind.get(result), heads.reshape(2, 32), 1e-5, 1e-5)
    for cache, head in (keys, 2), (values, 3):
        slots = kind.get(cache).reshape(6, 8)[[4, 0]]
        np.testing.assert_allclose(slots, heads[:, head], 1e-5, 1e-5)
    with pytest.raises(griffin.Error, match="k_norm_weight must be given together"):
        nn.prepare_qkv(*operands, q_norm_weight=norms["q_norm_weight"])


def test_pooling_sampling_and_log_probabilities(kind):
    x = normal(3, 50)
    logits, starts = kind.put(x), kind.put(integers(0, 2, 3))
    np.testing.assert_allclose(kind.get(nn.pool(logits, starts)), [x[:2].mean(0), x[2]], 0, 1e-6)
    tokens = nn.sample(logits)
    assert kind.get(tokens).tolist() == x.argmax(1).tolist()
    actual = kind.get(nn.log_probabilities(logits, tokens))
    np.testing.assert_allclose(actual, np.log(softmax(x).max(1)), 0, 1e-5)
    ones = kind.put(integers(1, 1, 1))
    assert kind.get(nn.sample(logits, ones, top_k=ones)).tolist() == x.argmax(1).tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {"top_k": 5},
        {"min_p": 0.3},
        {"temperature": 1.5, "top_k": 12, "top_p": 0.7, "min_p": 0.2, "repetition_penalty": 1.8},
    ],
)
def test_draws_follow_the_distribution_that_transformers_makes(settings):
    processors = pytest.importorskip("transformers.generation.logits_process")
    import torch

    draws, row = 20_000, normal(40)
    history = np.argsort(row)[[-1, -3, -3, 0]].astype(np.int64)
    scores = torch.tensor(row)[None]
    for name, processor in {
        "repetition_penalty": processors.RepetitionPenaltyLogitsProcessor,
        "temperature": processors.TemperatureLogitsWarper,
        "top_k": processors.TopKLogitsWarper,
        "top_p": processors.TopPLogitsWarper,
        "min_p": processors.MinPLogitsWarper,
    }.items():
        if name in settings:
            scores = processor(settings[name])(torch.tensor(history)[None], scores)
    expected = draws * scores.softmax(1)[0].numpy()

    arrays = {n: np.full(draws, x, "i4" if n == "top_k" else "f4") for n, x in settings.items()}
    if "repetition_penalty" in settings:
        arrays |= {"history": np.tile(history, draws), "history_starts": np.arange(draws + 1) * 4}
    tokens = nn.sample(np.tile(row, (draws, 1)), np.arange(draws), **arrays)
    counts = np.bincount(tokens, minlength=len(row))
    assert (abs(counts - expected) <= 4.5 * np.sqrt(expected)).all()
