#!/usr/bin/env python3
"""Times the smallest calls of the Python package, with NumPy arrays and, if it is there, PyTorch.

A time is the whole call: Python, the views, the new array, the library's checks, and a kernel over
a row of 8 elements. Each is the median of many rounds, taken in turns.

On a GPU it is the host's time to queue a bfloat16 call, beside that of PyTorch's own operator.
"""

import importlib.util
from collections.abc import Callable

import numpy as np
from timer import Timer, host_timer, medians

import griffin
from griffin import ec, nn

ROUNDS = 101
GPU_ROUNDS = 21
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


def compare_on_gpu() -> None:
    import torch
    from torch.nn import functional

    if len(griffin.devices()) == 1 or not torch.cuda.is_available():
        return
    torch.manual_seed(0)

    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16)

    x, y, q = normal(4, 64), normal(4, 64), normal(1, 2, 4, 64)
    weight, row = torch.nn.Parameter(normal(64, 64) / 8), torch.nn.Parameter(normal(64))
    out, ids = torch.empty_like(x), torch.arange(4, device="cuda")
    pairs: dict[str, tuple[Callable[[], torch.Tensor], Callable[[], torch.Tensor]]] = {
        "relu": (lambda: nn.relu(x), lambda: torch.relu(x)),
        "silu": (lambda: nn.silu(x), lambda: functional.silu(x)),
        "add": (lambda: nn.add(x, y), lambda: torch.add(x, y)),
        "add, out=": (lambda: nn.add(x, y, out=out), lambda: torch.add(x, y, out=out)),
        "softmax": (lambda: nn.softmax(x), lambda: torch.softmax(x, -1)),
        "embedding": (lambda: nn.embedding(ids, weight), lambda: torch.embedding(weight, ids)),
        "rms_norm": (lambda: nn.rms_norm(x, row), lambda: torch.rms_norm(x, (64,), row, 1e-5)),
        "layer_norm": (
            lambda: nn.layer_norm(x, row, row),
            lambda: torch.layer_norm(x, (64,), row, row),
        ),
        "matmul": (lambda: nn.matmul(x, weight), lambda: torch.matmul(x, weight)),
        "linear": (lambda: nn.linear(x, weight, row), lambda: functional.linear(x, weight, row)),
        "attention": (
            lambda: nn.attention(q, q, q),
            lambda: functional.scaled_dot_product_attention(q, q, q),
        ),
    }

    def from_idle(call: Callable[[], object]) -> Timer:
        """So few calls never fill the queue, which would make the host wait."""
        timer = host_timer(call, CALLS)
        return lambda: torch.cuda.synchronize() or timer()

    print(f"\n{torch.cuda.get_device_name():24}Griffin     PyTorch     Ratio")
    with torch.no_grad():
        for name, (ours, theirs) in pairs.items():
            torch.testing.assert_close(ours().clone(), theirs(), atol=0.03, rtol=0.02)
            mine, peer = medians([from_idle(ours), from_idle(theirs)], GPU_ROUNDS)
            print(f"{name:24}{mine * 1e6:7.2f} µs  {peer * 1e6:7.2f} µs  {mine / peer:5.2f}")


def main() -> None:
    has_pytorch = importlib.util.find_spec("torch") is not None
    calls = cases() | (pytorch_cases() if has_pytorch else {})
    times = medians([host_timer(call, CALLS) for call in calls.values()], ROUNDS)
    for name, seconds in zip(calls, times, strict=True):
        print(f"{name:24}{seconds * 1e6:7.2f} µs")
    if has_pytorch:
        compare_on_gpu()


if __name__ == "__main__":
    main()
