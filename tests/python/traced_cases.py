"""Calls of every operator, for the tests that trace them. test_nn.py has their results."""

import numpy as np
from test_nn import CACHE, CASES, DOWN, FREQUENCIES, KV, ROW, STARTS, UP, Random, X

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
# Each also has the places of the arrays that it writes.
WRITING = [
    (("append_kv", [NEW, NEW, TWO, KV, KV], {}), (3, 4)),
    (("append_paged_kv", [PAGED, PAGED, TWO, CACHE, CACHE], {}), (3, 4)),
    (("qkv_projection", [*PROJECTION, TWO, CACHE, CACHE], ROTATION), (3, 4)),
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
