"""The operators on ragged batches, from Python. The C++ tests go through their cases."""

import numpy as np
import pytest
from tiny_models import attend, softmax

from griffin import nn

RANDOM = np.random.default_rng(1)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def integers(*values):
    return np.array(values, np.int32)


def test_a_paged_cache_in_flashinfers_layout():
    q, k, v = normal(7, 4, 16), normal(7, 2, 16), normal(7, 2, 16)
    cache = np.full((5, 2, 2, 4, 16), np.nan, np.float32)  # Blocks, k or v, heads, slots, size.
    k_cache, v_cache = cache.transpose(1, 0, 3, 2, 4)
    nn.append_paged_kv(k, v, integers(12, 13, 14, 15, 0, 8, 9), k_cache, v_cache)
    starts, table = integers(0, 5, 7), integers([3, 0], [2, -1])
    expected = np.concatenate([attend(q[r], k[r], v[r], 0.25) for r in (slice(5), slice(5, 7))])
    for actual in (
        nn.paged_attention(q, k_cache, v_cache, starts, integers(5, 2), table, causal=True),
        nn.ragged_attention(q, k, v, starts, causal=True, max_queries=5),
    ):
        np.testing.assert_allclose(actual.reshape(7, -1), expected, 0, 1e-5)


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
