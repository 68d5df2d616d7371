#!/usr/bin/env python3
"""Times the smallest calls of the Python package, with NumPy arrays and, if it is there, PyTorch.

A time is the whole call: Python, the views, the new array, the library's checks, and a kernel over
a row of 8 elements. Each is the median of many rounds, taken in turns.
"""

import importlib.util
from collections.abc import Callable

import numpy as np
from timer import host_timer, medians

from griffin import ec, nn

ROUNDS = 101
CALLS = 200


def cases() -> dict[str, Callable[[], object]]:
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 8), np.float32)
    vector = random.standard_normal(8, np.float32)
    weight = random.standard_normal((8, 8), np.float32)
    packed = nn.PackedWeight(weight)
    q, k, v = random.standard_normal((3, 1, 1, 1, 8), np.float32)
    out = np.empty_like(x)
    read_only = np.frombuffer(x.tobytes(), np.float32)
    no_rows = x[:0]
    no_scalars = np.empty((0, 32), np.uint8)

    np.testing.assert_allclose(nn.silu(x), x / (1 + np.exp(-x)), rtol=1e-5)
    np.testing.assert_allclose(nn.linear(x, packed, vector), x @ weight.T + vector, atol=1e-5)
    return {
        "silu": lambda: nn.silu(x),
        "silu, out=": lambda: nn.silu(x, out=out),
        "silu, read-only x": lambda: nn.silu(read_only),
        "softmax": lambda: nn.softmax(x),
        "variance": lambda: nn.variance(x),
        "layer_norm": lambda: nn.layer_norm(x, vector, vector),
        "linear": lambda: nn.linear(x, weight, vector),
        "linear, packed": lambda: nn.linear(x, packed, vector),
        "ffn": lambda: nn.ffn(x, weight, vector, weight, vector),
        "ffn, no rows": lambda: nn.ffn(no_rows, weight, vector, weight, vector),
        "swiglu_mlp": lambda: nn.swiglu_mlp(x, weight, weight, weight),
        "swiglu_mlp, packed": lambda: nn.swiglu_mlp(x, packed, packed, packed),
        "attention": lambda: nn.attention(q, k, v),
        "public_keys, no rows": lambda: ec.public_keys(no_scalars),
        "NumPy's exp": lambda: np.exp(x),
    }


def pytorch_cases() -> dict[str, Callable[[], object]]:
    import torch

    x, out = torch.randn(2, 1, 8)
    torch.testing.assert_close(nn.silu(x), torch.nn.functional.silu(x))
    return {
        "silu, PyTorch": lambda: nn.silu(x),
        "silu, PyTorch, out=": lambda: nn.silu(x, out=out),
    }


def main() -> None:
    calls = cases() | (pytorch_cases() if importlib.util.find_spec("torch") else {})
    times = medians([host_timer(call, CALLS) for call in calls.values()], ROUNDS)
    for name, seconds in zip(calls, times, strict=True):
        print(f"{name:24}{seconds * 1e6:7.2f} µs")


if __name__ == "__main__":
    main()
