#!/usr/bin/env python3
"""Times `griffin.nn.swiglu_mlp` in turns with eager and compiled PyTorch, on one GPU's tensors.

At the power limit, two processes can't resolve a gap of a few percent, which is all that
torch.compile leaves. This needs the Python package. A ratio above 1 means that Griffin is faster.
"""

import argparse
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from pytorch import (
    FEW_TOKENS,
    POWER_BOUND_SECONDS,
    ROUND_SECONDS,
    Case,
    compiled,
    graph_timer,
    swiglu_mlp,
)
from torch import Tensor

import griffin

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import medians

CASES = [
    *(f"{tokens} tokens, 4096 x 14336, bfloat16" for tokens in (4096, 512, 16, 1)),
    *(f"{tokens} tokens, 576 x 1536, bfloat16" for tokens in (8192, 1)),
]
CALLS = 30  # In a graph.
TOLERANCE = 2**-7  # Of the norm of the float32 result.


def contenders(case: Case) -> dict[str, Callable[[], Tensor]]:
    """Griffin's weights are not packed. Each result has been checked."""
    eager = swiglu_mlp(case)["eager"]
    x, gate_and_up, down = eager.args
    gate, up = gate_and_up.chunk(2)
    ours = partial(griffin.nn.swiglu_mlp, x, gate, up, down, out=torch.empty_like(x))
    calls: dict[str, Callable[[], Tensor]] = {
        "Griffin": ours,
        "eager": eager,
        "compiled": compiled(eager),
    }
    expected = eager.func(*(operand.float() for operand in eager.args))
    for name, call in calls.items():
        error = float((call() - expected).norm() / expected.norm())
        if not error < TOLERANCE:
            sys.exit(f"{name} is wrong by {error:.2g} for {case.detail}")
    return calls


def compare(case: Case, rounds: int) -> str:
    calls = contenders(case)  # They own the tensors that the graphs use.
    timers = [graph_timer(call, CALLS) for call in calls.values()]
    turn = POWER_BOUND_SECONDS if case.sizes[0] > FEW_TOKENS else ROUND_SECONDS
    replays = math.ceil(turn / (CALLS * timers[0](1)))
    ours, *peers = medians([partial(timer, replays) for timer in timers], rounds)
    ratios = "".join(f"{seconds / ours:10.3f}" for seconds in peers)
    return f"{case.detail:<40}{ours * 1e6:10.1f}{ratios}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10, help="turns for each (default: 10)")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.set_grad_enabled(False)
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}")
    print(f"{'case':<40}{'µs':>10}{'eager':>10}{'compiled':>10}")
    for detail in CASES:
        print(compare(Case(detail, torch.device("cuda")), rounds), flush=True)


if __name__ == "__main__":
    main()
