#!/usr/bin/env python3
"""Times `paged_attention` on a GPU: decoding beside a copy, and prefill beside `attention`.

Lengths are ragged, and blocks of 16 tokens lie in a random order. All is bfloat16, and is replayed
from CUDA graphs, in turns. The dense kernel gets a batch of equal lengths with as much work.
"""

import argparse
import math
import random
import sys
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import torch
from language_models import copy_bandwidth
from pytorch_attention import Case, check, graph_timer

from griffin import nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import medians

BLOCK_SIZE = 16
HEADS, KV_HEADS = 32, 8
CALLS = 8
ROUNDS = 7


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def paged_call(lengths: list[int], head_size: int, decodes: bool) -> Callable[[int], object]:
    """It has been run once, and checked on the last sequence."""
    counts = [math.ceil(length / BLOCK_SIZE) for length in lengths]
    queries = [1] * len(lengths) if decodes else lengths
    blocks = torch.randperm(sum(counts), dtype=torch.int32, device="cuda").split(counts)
    table = torch.nn.utils.rnn.pad_sequence(list(blocks), batch_first=True)
    starts, key_lengths = (
        torch.tensor(values, dtype=torch.int32, device="cuda")
        for values in ([0, *accumulate(queries)], lengths)
    )
    q = normal(sum(queries), HEADS, head_size)
    k, v = normal(2, sum(counts), BLOCK_SIZE, KV_HEADS, head_size)
    out = torch.empty_like(q)

    def call(_: int) -> object:
        return nn.paged_attention(
            q, k, v, starts, key_lengths, table, True, max_queries=max(queries), out=out
        )

    call(0)
    last = [x[-queries[-1] :] for x in (out, q)]
    last += [cache[blocks[-1]].flatten(0, 1)[: lengths[-1]] for cache in (k, v)]
    case = Case(1, KV_HEADS, HEADS // KV_HEADS, queries[-1], lengths[-1], head_size, not decodes)
    check("paged_attention", case, *(x.transpose(0, 1)[None] for x in last))
    return call


def decoding(lengths: list[int], head_size: int, ceiling: float) -> str:
    (seconds,) = medians([graph_timer(paged_call(lengths, head_size, True), CALLS)], ROUNDS)
    rate = 2 * 2 * sum(lengths) * KV_HEADS * head_size / seconds
    return f"{1e6 * seconds:.1f} us, {rate / 1e9:.0f} GB/s: {rate / ceiling:.1%} of copy bandwidth"


def prefill(lengths: list[int], head_size: int) -> str:
    squares = sum(length**2 for length in lengths)
    even = round(math.sqrt(squares / len(lengths)))
    q, k, v = (
        normal(len(lengths), heads, even, head_size) for heads in (HEADS, KV_HEADS, KV_HEADS)
    )
    out = nn.attention(q, k, v, True)
    check(
        "attention",
        Case(len(q), KV_HEADS, HEADS // KV_HEADS, even, even, head_size, True),
        out,
        q,
        k,
        v,
    )
    calls = paged_call(lengths, head_size, False), lambda _: nn.attention(q, k, v, True, out=out)
    paged, dense = medians([graph_timer(call, CALLS) for call in calls], ROUNDS)
    rate = 2 * squares * HEADS * head_size / paged
    return (
        f"{1e6 * paged:.1f} us, {rate / 1e12:.0f} TFLOP/s: {dense / paged:.2f} of the dense kernel"
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    source, ceiling = random.Random(0), copy_bandwidth("cuda")
    print(f"{torch.cuda.get_device_name()}, which copies {ceiling / 1e9:.0f} GB/s")
    for head_size in (64, 128):
        for decodes, sequences, least, most in [
            (True, 64, 512, 8192),
            (True, 256, 128, 2048),
            (False, 8, 512, 4096),
            (False, 64, 32, 512),
        ]:
            lengths = [source.randint(least, most) for _ in range(sequences)]
            figure = (
                decoding(lengths, head_size, ceiling) if decodes else prefill(lengths, head_size)
            )
            kind = "decoding" if decodes else "prefill"
            print(
                f"{kind:9}{sequences} x {least} to {most} keys x {head_size}: {figure}", flush=True
            )


if __name__ == "__main__":
    main()
