"""Calls of every operator, for the tests that trace them. test_nn.py has their results."""

import nn_reference
import numpy as np
from test_nn import CACHE, CASES, DOWN, FREQUENCIES, KV, ROW, STARTS, UP, Random, X, check

from griffin import nn

LOGITS, TWO = Random((2, 50)), np.array([3, 1], np.int32)
PURE = [
    *CASES,
    ("embedding", [np.array(1, np.int32), LOGITS], {}),
    ("linear", [X, UP], {"norm_weight": ROW, "norm_eps": 0.5}),
    ("swiglu_mlp", [X, UP, UP, DOWN], {"residual": X, "norm_weight": ROW}),
    ("pool", [Random((5, 8)), STARTS, "max"], {}),
    ("sample", [LOGITS], {}),
    ("sample", [LOGITS, TWO, TWO], {"top_k": TWO, "temperature": np.array([2, 9], np.float32)}),
    ("log_probabilities", [LOGITS, TWO], {}),
]
NEW, PAGED = Random((2, 2, 3, 16)), Random((2, 2, 16))
PROJECTION = Random((2, 24)), Random((96, 24), 0.2), None
ROTATION = {"positions": TWO, "frequencies": FREQUENCIES}
OPTIONS = {"norm_weight": ROW, **ROTATION}
HEAD_OPTIONS = {"q_norm_weight": Random((16,)), "k_norm_weight": Random((16,)), **ROTATION}
# Each also has the places of the arrays that it writes.
WRITING = [
    (("append_kv", [NEW, NEW, TWO, KV, KV], {}), (3, 4)),
    (("append_paged_kv", [PAGED, PAGED, TWO, CACHE, CACHE], {}), (3, 4)),
    (("qkv_projection", [*PROJECTION, TWO, CACHE, CACHE], OPTIONS), (3, 4)),
    (("prepare_qkv", [Random((2, 96)), TWO, CACHE, CACHE], HEAD_OPTIONS), (2, 3)),
    (("rms_norm", [X, ROW], {"residual": X, "residual_out": X}), (3,)),
    (("layer_norm", [X], {"residual": X, "residual_out": X, "out": X}), (2, 3)),
    (("linear", [X, Random((24, 24), 0.2)], {"out": X}), (2,)),
]


def as_function(case, put, dtype="float32", seed=1):
    """A function of the case's arrays alone, and those arrays."""
    name, arguments, options = case
    random = np.random.default_rng(seed)
    values = [*arguments, *options.values()]
    values = [v.draw(random, dtype) if isinstance(v, Random) else v for v in values]
    places = [place for place, value in enumerate(values) if isinstance(value, np.ndarray)]
    arrays = [put(values[place]) for place in places]
    constants = [None if place in places else value for place, value in enumerate(values)]
    operator, count, keywords = getattr(nn, name), len(arguments), list(options)

    def function(*arrays):
        filled = list(constants)
        for place, array in zip(places, arrays, strict=True):
            filled[place] = array
        return operator(*filled[:count], **dict(zip(keywords, filled[count:], strict=True)))

    return function, arrays


def all_at_once(cases, put, dtype="float32", seed=1):
    """One function for all, since a compiler costs most by the graph."""
    functions, operands = zip(*(as_function(c, put, dtype, seed) for c in cases), strict=True)

    def function(operands):
        return [each(*arrays) for each, arrays in zip(functions, operands, strict=True)]

    return function, list(operands)


class FusedLayer:
    """The operators with a norm, on one PackedWeight in bfloat16. Hopper fuses one token's."""

    FORMATS = (None, "int4", "int8", "fp8")
    WIDTH, CACHE = 256, (3, 4, 1, 64)

    def __init__(self, kind, quantize):
        self.kind, self.random = kind, np.random.default_rng(3)
        weight = Random((self.WIDTH, self.WIDTH), 0.04).draw(self.random, "bfloat16")
        self.weight = nn.PackedWeight(kind.put(weight), quantize)
        rows = kind.put(np.arange(self.WIDTH, dtype=np.int32))
        self.values = kind.get(nn.embedding(rows, self.weight)).astype(float)
        self.scales = kind.put(self.random.uniform(0.5, 1.5, self.WIDTH).astype("bfloat16"))
        self.frequencies = kind.put(nn.rope_frequencies(self.CACHE[-1]))

    def operands(self, tokens):
        x = Random((tokens, self.WIDTH)).draw(self.random, "bfloat16")
        slots = self.random.permutation(12)[:tokens].astype(np.int32)
        caches = np.zeros((2, *self.CACHE), "bfloat16")
        return [self.kind.put(each) for each in (x, slots, *caches)]

    def __call__(self, x, slots, k_cache, v_cache):
        weight, norm = self.weight, {"norm_weight": self.scales, "norm_eps": 0.5}
        rotation = {"positions": slots, "frequencies": self.frequencies}
        return (
            nn.qkv_projection(x, weight, None, slots, k_cache, v_cache, **norm, **rotation),
            nn.linear(x, weight, residual=x, **norm),
            nn.swiglu_mlp(x, weight, weight, weight, residual=x, **norm),
            nn.embedding(slots, weight),
        )

    def check(self, results, x, slots, k_cache, v_cache):
        """Against float64, with the caches as the call left them."""
        get, values = self.kind.get, self.values
        x, slots = get(x).astype(float), get(slots)
        normed = nn_reference.rms_norm(x, get(self.scales).astype(float), 0.5)
        heads = (normed @ values.T).reshape(1, len(x), 4, -1).swapaxes(1, 2)
        heads[:, :3] = nn_reference.rope(heads[:, :3], slots[None], get(self.frequencies))
        caches = np.zeros((2, 12, self.CACHE[-1]))
        caches[:, slots] = heads[0, 2:]
        expected = (
            heads.swapaxes(1, 2).reshape(x.shape),
            normed @ values.T + x,
            nn_reference.swiglu_mlp(normed, values, values, values) + x,
            values[slots],
            *caches.reshape(2, *self.CACHE),
        )
        for ours, theirs in zip((*results, k_cache, v_cache), expected, strict=True):
            check(self.kind, ours, theirs, "bfloat16")
