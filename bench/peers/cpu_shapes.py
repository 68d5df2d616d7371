#!/usr/bin/env python3
"""Times `linear` or `attention` on the CPU, on newly drawn shapes, in turns with PyTorch.

Each has a process of its own, with as many threads, which are asleep during the other's turn.
Weights are packed for Griffin, and PyTorch runs the faster of its plain call and oneDNN's with
weights packed beforehand. Successive calls read different copies of a weight or a cache, as a
model's layers would. A ratio above 1 means that Griffin is faster.
"""

import argparse
import functools
import itertools
import math
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

if "--avx2" in sys.argv:  # The libraries read these as they load.
    os.environ.update(
        GRIFFIN_CPU="avx2",
        ATEN_CPU_CAPABILITY="avx2",
        MKL_ENABLE_INSTRUCTIONS="AVX2",
        ONEDNN_MAX_CPU_ISA="AVX2",
    )

import torch
from torch import Tensor
from torch.nn import functional

import griffin
from griffin import nn

HEAD_SIZES = (32, 64, 80, 96, 128, 192, 256)
MOST_MULTIPLY_ADDS = 1 << 32
POOL_ELEMENTS = 1 << 26
COPIES_BYTES = 1 << 26  # Beyond the L2 caches of 16 cores.
MOST_COPIES = 16
WARM_UP_SECONDS = 6e-3
TURN_SECONDS = 2e-3
LEAST_CALLS = 2
ROUNDS = 5
WORST_SHOWN = 5

Call = Callable[[], Tensor]


def log_uniform(source: random.Random, least: int, most: int) -> int:
    return round(math.exp(source.uniform(math.log(least), math.log(most))))


def copies(pool: Tensor, *shape: int) -> list[Tensor]:
    size = math.prod(shape)
    count = min(max(COPIES_BYTES // (size * pool.itemsize), 1), MOST_COPIES)
    return list(pool[: count * size].view(count, *shape))


def few_of(count: int) -> Tensor:
    return torch.linspace(0, count - 1, min(count, 4)).long()


@dataclass(frozen=True)
class Linear:
    tokens: int
    inputs: int
    outputs: int

    @staticmethod
    def draw(source: random.Random) -> "Linear":
        inputs, outputs = (8 * log_uniform(source, 32, 1024) for _ in range(2))
        return Linear(log_uniform(source, 1, 2048), inputs, outputs)

    @property
    def multiply_adds(self) -> int:
        return max(self.tokens, 128) * self.inputs * self.outputs

    def x(self, pool: Tensor) -> Tensor:
        return pool[-self.tokens * self.inputs :].view(self.tokens, self.inputs)

    def contenders(self, pool: Tensor, is_ours: bool) -> dict[str, Call]:
        x, weights = self.x(pool), copies(pool, self.outputs, self.inputs)
        if is_ours:
            ours = itertools.cycle([nn.PackedWeight(weight) for weight in weights])
            return {"Griffin": lambda: nn.linear(x, next(ours))}
        one_dnn, plain = torch.ops.mkldnn, itertools.cycle(weights)
        packed = itertools.cycle([one_dnn._reorder_linear_weight(w, self.tokens) for w in weights])
        return {
            "eager": lambda: functional.linear(x, next(plain)),
            "packed": lambda: one_dnn._linear_pointwise(x, next(packed), None, "none", [], ""),
        }

    def is_right(self, pool: Tensor, out: Tensor) -> bool:
        rows, columns = few_of(self.tokens), torch.arange(self.outputs - 1, -1, -37)
        x = self.x(pool)[rows].double()
        weight = copies(pool, self.outputs, self.inputs)[0][columns].double()
        exact = x @ weight.T
        bound = torch.finfo(out.dtype).eps * exact.abs() + 2**-20 * (x.abs() @ weight.abs().T)
        return bool(((out[rows][:, columns] - exact).abs() <= bound).all())


@dataclass(frozen=True)
class Attention:
    batch: int
    kv_heads: int
    group: int
    queries: int
    keys: int
    head_size: int
    causal: bool

    @staticmethod
    def draw(source: random.Random) -> "Attention":
        keys, is_prefill = log_uniform(source, 16, 4096), source.random() < 0.5
        return Attention(
            batch=log_uniform(source, 1, 16),
            kv_heads=source.choice((1, 2, 4, 8)),
            group=source.randint(1, 8),
            queries=keys if is_prefill else 1,
            keys=keys,
            head_size=source.choice(HEAD_SIZES),
            causal=is_prefill and source.random() < 0.75,
        )

    @property
    def multiply_adds(self) -> int:
        rows = max(self.group * self.queries, 128)
        return 2 * self.batch * self.kv_heads * rows * self.keys * self.head_size

    def operands(self, pool: Tensor) -> tuple[Tensor, list[Tensor]]:
        shape = (self.batch, self.kv_heads * self.group, self.queries, self.head_size)
        caches = copies(pool, 2, self.batch, self.kv_heads, self.keys, self.head_size)
        return pool[-math.prod(shape) :].view(shape), caches

    def contenders(self, pool: Tensor, is_ours: bool) -> dict[str, Call]:
        q, caches = self.operands(pool)
        pairs = itertools.cycle([(k, v) for k, v in caches])
        if is_ours:
            return {"Griffin": lambda: nn.attention(q, *next(pairs), causal=self.causal)}
        return {
            "eager": lambda: functional.scaled_dot_product_attention(
                q, *next(pairs), is_causal=self.causal, enable_gqa=self.group > 1
            )
        }

    def is_right(self, pool: Tensor, out: Tensor) -> bool:
        q, caches = self.operands(pool)
        rows, (k, v) = few_of(self.queries), caches[0][:, -1, -1].double()
        scores = q[-1, -1, rows].double() @ k.T / math.sqrt(self.head_size)
        if self.causal:
            scores.masked_fill_(torch.arange(self.keys) > rows[:, None], -math.inf)
        weights = scores.softmax(-1)
        bound = (torch.finfo(out.dtype).eps + 2**-16) * (weights @ v.abs())
        return bool(((out[-1, -1, rows] - weights @ v).abs() <= bound).all())


OPERATORS: dict[str, type[Linear | Attention]] = {"linear": Linear, "attention": Attention}


def cases(operator: str, seed: int) -> Iterator[Linear | Attention]:
    source = random.Random(seed)
    while True:
        case = OPERATORS[operator].draw(source)
        if case.multiply_adds <= MOST_MULTIPLY_ADDS:
            yield case


def seconds_of(call: Call) -> float:
    """The median of a turn. Threads that have just woken often share a core, so it starts late."""
    start = time.perf_counter()
    while time.perf_counter() - start < WARM_UP_SECONDS:
        call()
    stamps = [time.perf_counter()]
    while len(stamps) <= LEAST_CALLS or stamps[-1] - stamps[0] < TURN_SECONDS:
        call()
        stamps.append(time.perf_counter())
    return statistics.median(end - start for start, end in itertools.pairwise(stamps))


def wait_until_threads_sleep() -> None:
    """OpenMP's spin for some milliseconds, on the cores that the other side needs."""
    tasks = Path("/proc/self/task")
    while sum(") R " in stat.read_text() for stat in tasks.glob("*/stat")) > 1:
        time.sleep(1e-3)


@functools.cache
def pool_of(dtype: str) -> Tensor:
    random_part = torch.randn(POOL_ELEMENTS // 16, generator=torch.Generator().manual_seed(0))
    return random_part.to(getattr(torch, dtype)).repeat(16)


@functools.lru_cache(maxsize=1)
def checked_contenders(case: Linear | Attention, dtype: str, is_ours: bool) -> dict[str, Call]:
    contenders = case.contenders(pool_of(dtype), is_ours)
    for name, call in contenders.items():
        if not case.is_right(pool_of(dtype), call()):
            raise SystemExit(f"{name} is wrong on {case}")
    return contenders


def take_turn(case: Linear | Attention, dtype: str, is_ours: bool) -> dict[str, float]:
    contenders = checked_contenders(case, dtype, is_ours)
    seconds = {name: seconds_of(call) for name, call in contenders.items()}
    wait_until_threads_sleep()
    return seconds


def race(case: Linear | Attention, dtype: str, peer: ProcessPoolExecutor) -> dict[str, float]:
    rounds = [
        take_turn(case, dtype, True) | peer.submit(take_turn, case, dtype, False).result()
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}


def report(name: str, peer: ProcessPoolExecutor, arguments: argparse.Namespace) -> None:
    operator, dtype = name.split(":")
    outcomes: list[tuple[float, str]] = []
    of_eager: list[float] = []
    for case in itertools.islice(cases(operator, arguments.seed), arguments.cases):
        seconds = race(case, dtype, peer)
        ours = seconds.pop("Griffin")
        fastest = min(seconds, key=seconds.__getitem__)
        ratio = seconds[fastest] / ours
        of_eager.append(seconds["eager"] / ours)
        outcomes.append((ratio, f"  {ratio:.2f} of {fastest}, in {1e6 * ours:.0f} us: {case}"))
        if arguments.each:
            print(outcomes[-1][1], flush=True)

    mean = statistics.geometric_mean(ratio for ratio, _ in outcomes)
    lost = sum(ratio < 1 for ratio, _ in outcomes) / len(outcomes)
    machine = f"{torch.backends.cpu.get_cpu_capability()}, {arguments.threads} threads"
    print(f"{name} with {machine}, {len(outcomes)} cases of seed {arguments.seed}:")
    print(
        f"beside eager alone {statistics.geometric_mean(of_eager):.2f}, least {min(of_eager):.2f}"
    )
    print(f"geometric mean {mean:.2f}, {lost:.0%} lost. The worst:")
    print(*(line for _, line in sorted(outcomes)[:WORST_SHOWN]), sep="\n", flush=True)


def set_peer_threads(count: int) -> None:
    torch.set_num_threads(count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="+", help="as in linear:bfloat16 or attention:float32")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--threads", type=int, default=griffin.num_threads())
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--each", action="store_true", help="print every case")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # Here it only makes operands and checks results.
    griffin.set_num_threads(arguments.threads)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as peer:
        peer.submit(set_peer_threads, arguments.threads).result()
        for name in arguments.races:
            report(name, peer, arguments)


if __name__ == "__main__":
    main()
