#!/usr/bin/env python3
"""Measures what two processes on the same cores do together, beside one alone.

Each WORKER is a command that runs a build of shared_cores_worker.cpp. Several take turns, so that
versions or settings can be compared. It fails if the first one's processes together reach less than
80% of one alone at decoding or at public keys.
"""

import argparse
import json
import math
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

UNITS = {"decode": "tokens/s", "keys": "keys/s", "openmp": "calls/s"}
# In the other workload, the application's own OpenMP loop is what stalls.
PROMISED = ("decode", "keys")
LEAST_SHARE = 0.8
SETTLE_SECONDS = 0.03  # For the last worker's idle threads to fall asleep.

# SmolLM2-135M's sizes.
LAYERS, HIDDEN, INTERMEDIATE, VOCABULARY = 30, 576, 1536, 49152
HEADS, KV_HEADS = 9, 3


def tensor_shapes() -> Iterator[tuple[str, list[int]]]:
    kv_size = HIDDEN // HEADS * KV_HEADS
    yield "embed_tokens", [VOCABULARY, HIDDEN]
    yield "norm", [HIDDEN]
    for layer in range(LAYERS):
        for name, shape in {
            "input_layernorm": [HIDDEN],
            "self_attn.q_proj": [HIDDEN, HIDDEN],
            "self_attn.k_proj": [kv_size, HIDDEN],
            "self_attn.v_proj": [kv_size, HIDDEN],
            "self_attn.o_proj": [HIDDEN, HIDDEN],
            "post_attention_layernorm": [HIDDEN],
            "mlp.gate_proj": [INTERMEDIATE, HIDDEN],
            "mlp.up_proj": [INTERMEDIATE, HIDDEN],
            "mlp.down_proj": [HIDDEN, INTERMEDIATE],
        }.items():
            yield f"layers.{layer}.{name}", shape


def random_bfloat16(count: int) -> bytearray:
    """Of either sign, and between 1/128 and 1/32."""
    values = bytearray(random.randbytes(2 * count))
    values[1::2] = values[1::2].translate(bytes(byte & 0x80 | 0x3C for byte in range(256)))
    return values


def write_model(folder: Path) -> None:
    config = {
        "model_type": "llama",
        "num_hidden_layers": LAYERS,
        "hidden_size": HIDDEN,
        "intermediate_size": INTERMEDIATE,
        "vocab_size": VOCABULARY,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "max_position_embeddings": 128,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    tensors, end = {}, 0
    for name, shape in tensor_shapes():
        offsets = [end, end := end + 2 * math.prod(shape)]
        tensors[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    header = json.dumps(tensors).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _, shape in tensor_shapes():
            file.write(random_bfloat16(math.prod(shape)))


def total_rate(processes: Sequence[subprocess.Popen[str]], workload: str, seconds: float) -> float:
    time.sleep(SETTLE_SECONDS)
    for process in processes:
        print(workload, seconds, file=process.stdin, flush=True)
    answers = [process.stdout.readline() if process.stdout else "" for process in processes]
    if not all(answers):
        sys.exit(f"{processes[0].args!r} failed")
    return sum(map(float, answers))


def start(stack: ExitStack, worker: str, folder: str) -> subprocess.Popen[str]:
    command = [*shlex.split(worker), folder]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    stack.enter_context(process)
    for workload in UNITS:
        total_rate([process], workload, 0.02)
    return process


def spread(rates: Sequence[float]) -> str:
    return f"{statistics.median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workers", metavar="WORKER", nargs="+")
    parser.add_argument("--seconds", type=float, default=1, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    rates: defaultdict[tuple[str, str, int], list[float]] = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        write_model(Path(folder))
        pairs = {name: [start(stack, name, folder) for _ in range(2)] for name in options.workers}
        for workload in list(UNITS) * options.rounds:
            for worker, pair in pairs.items():
                for count in (1, 2):
                    rate = total_rate(pair[:count], workload, options.seconds)
                    rates[workload, worker, count].append(rate)

    status = 0
    for workload, unit in UNITS.items():
        print(f"{workload + ', ' + unit:<36}{'one alone':>38}{'two together':>38}")
        for worker in options.workers:
            alone, together = rates[workload, worker, 1], rates[workload, worker, 2]
            share = statistics.median(together) / statistics.median(alone)
            print(f"  {worker:<34}{spread(alone):>38}{spread(together):>38}{share:>7.0%}")
            if workload in PROMISED and worker == options.workers[0] and share < LEAST_SHARE:
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
