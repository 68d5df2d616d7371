#!/usr/bin/env python3
"""Times `attention` on newly drawn shapes, beside the fastest of PyTorch's back ends on each.

Both are replayed from CUDA graphs, in turns, in bfloat16. Keys and values come from memory and not
from L2, as in a model. A ratio above 1 means that Griffin is faster.
"""

import argparse
import math
import random
import statistics
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from griffin import nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import Timer, medians

HEAD_SIZES = (32, 64, 80, 96, 128, 192, 256)
BACK_ENDS = (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION)
MOST_PREFILL_TOKENS = 16384  # Of a batch.
MOST_CACHED_TOKENS = 1 << 18
POOL_ELEMENTS = 1 << 31
OTHER_ELEMENTS = 1 << 26  # Over twice the L2 of an H100 or H200.
ROUNDS = 5
WORST_SHOWN = 5

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Case:
    batch: int
    kv_heads: int
    group: int
    queries: int
    keys: int
    head_size: int
    causal: bool

    @property
    def calls(self) -> int:
        """Enough that launching the graph is a small part of its time."""
        cache = self.batch * self.kv_heads * self.keys * self.head_size
        rough_seconds = 4 * cache * max(self.group * self.queries, 150) / 500e12
        return min(max(int(300e-6 / rough_seconds), 2), 32)

    def __str__(self) -> str:
        heads = f"{self.kv_heads * self.group}/{self.kv_heads} heads"
        rows = f"{self.queries} queries x {self.keys} keys"
        return f"{self.batch} x {heads} x {rows} x {self.head_size}" + ", causal" * self.causal


def draw(source: random.Random) -> Case:
    def log_uniform(most: int) -> int:
        return round(math.exp(source.uniform(0, math.log(most))))

    keys, is_prefill = log_uniform(16384), source.random() < 0.5
    tokens = MOST_PREFILL_TOKENS if is_prefill else MOST_CACHED_TOKENS
    return Case(
        batch=log_uniform(min(64, tokens // keys)),
        kv_heads=source.choice((1, 2, 4, 8)),
        group=source.randint(1, 8),
        queries=keys if is_prefill else 1,
        keys=keys,
        head_size=source.choice(HEAD_SIZES),
        causal=is_prefill and source.random() < 0.75,
    )


def graph_timer(
    call: Callable[[int], object], calls: int, before: Callable[[], object] = lambda: None
) -> Timer:
    """Gives the mean time of `call(turn)` in a replay, which follows an untimed `before()`."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    # torch.cuda.graph would also collect garbage, which takes longer than all the rest.
    with torch.cuda.stream(stream):
        graph.capture_begin()
        for turn in range(calls):
            call(turn)
        graph.capture_end()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def replay() -> float:
        before()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / calls

    return replay


class Operands:
    def __init__(self) -> None:
        self.pool = torch.randn(POOL_ELEMENTS, dtype=torch.bfloat16, device="cuda")
        self.other = torch.randn(OTHER_ELEMENTS, dtype=torch.bfloat16, device="cuda")

    def of(self, case: Case, turn: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each turn has other keys and values."""
        q_shape = (case.batch, case.kv_heads * case.group, case.queries, case.head_size)
        kv_shape = (2, case.batch, case.kv_heads, case.keys, case.head_size)
        q_size, kv_size = math.prod(q_shape), math.prod(kv_shape)
        start = q_size + turn % ((POOL_ELEMENTS - q_size) // kv_size) * kv_size
        k, v = self.pool[start : start + kv_size].view(kv_shape)
        return self.pool[:q_size].view(q_shape), k, v

    def timer(self, case: Case, attend: Attend) -> Timer:
        return graph_timer(lambda turn: attend(*self.of(case, turn)), case.calls, self.other.sum)


def check(name: str, case: Case, out: Tensor, q: Tensor, k: Tensor, v: Tensor) -> None:
    """A few queries of the last head, against float64."""
    rows = torch.linspace(0, case.queries - 1, 4, device="cuda").long()
    scores = q[-1, -1, rows].double() @ k[-1, -1].double().T / math.sqrt(case.head_size)
    if case.causal:
        scores.masked_fill_(torch.arange(case.keys, device="cuda") > rows[:, None], -math.inf)
    weights, values = scores.softmax(-1), v[-1, -1].double()
    # The weights are rounded to bfloat16, and so is the result.
    bound = 2**-7 * (weights @ values.abs())
    if not ((out[-1, -1, rows] - weights @ values).abs() <= bound).all():
        raise SystemExit(f"{name} is wrong on {case}")


def pytorch(back_end: SDPBackend, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(back_end):
        return functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
        )


def race(case: Case, operands: Operands) -> dict[str, float]:
    """The seconds of Griffin, and of each back end that takes the case."""
    first = operands.of(case, 0)
    contenders: dict[str, Attend] = {"Griffin": partial(nn.attention, causal=case.causal)}
    check("Griffin", case, contenders["Griffin"](*first), *first)
    for back_end in BACK_ENDS:
        attend = partial(pytorch, back_end, case.causal)
        try:
            out = attend(*first)
        except RuntimeError:  # It has no kernel for the case.
            continue
        check(back_end.name, case, out, *first)
        contenders[back_end.name] = attend
    timers = [operands.timer(case, attend) for attend in contenders.values()]
    return dict(zip(contenders, medians(timers, ROUNDS), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--each", action="store_true", help="print every case")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Each back end that declines a case says why.
    source, operands = random.Random(arguments.seed), Operands()

    outcomes: list[tuple[float, str]] = []
    for _ in range(arguments.cases):
        case = draw(source)
        seconds = race(case, operands)
        ours = seconds.pop("Griffin")
        peer = min(seconds, key=seconds.__getitem__)
        ratio = seconds[peer] / ours
        outcomes.append((ratio, f"  {ratio:.2f} of {peer}, in {1e6 * ours:.1f} us: {case}"))
        if arguments.each:
            print(outcomes[-1][1], flush=True)

    mean = statistics.geometric_mean(ratio for ratio, _ in outcomes)
    lost = sum(ratio < 1 for ratio, _ in outcomes) / len(outcomes)
    card = torch.cuda.get_device_name()
    print(f"attention on {card}, {len(outcomes)} cases of seed {arguments.seed}:")
    print(f"geometric mean {mean:.2f}, {lost:.0%} lost. The worst:")
    print(*(line for _, line in sorted(outcomes)[:WORST_SHOWN]), sep="\n")


if __name__ == "__main__":
    main()
