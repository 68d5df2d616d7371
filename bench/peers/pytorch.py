#!/usr/bin/env python3
"""Times PyTorch on the cases of `griffin bench`, and prints how Griffin compares.

Each benchmark runs in Griffin and then at once in PyTorch, on the same device and threads. A GPU is
timed by replaying a CUDA graph. A ratio above 1 means that Griffin is faster.
"""

import argparse
import ctypes
import json
import math
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import Timer, host_timer, medians

ROUNDS = 7
ROUND_SECONDS = 0.005  # Short calls are repeated until a round is this long.
MOST_CALLS = 200
HEAP_SETTLING_CALLS = 16  # glibc reuses a large aligned block only after about eight calls.
# These hold a GPU at its power limit, so they get long rounds, as they do in Griffin.
POWER_BOUND = ("swiglu_mlp", "ffn", "matmul", "quantized_linear", "attention")
POWER_BOUND_ROUNDS = 3
POWER_BOUND_SECONDS = 0.3
FEW_TOKENS = 16  # Up to this many, a layer is bound by memory instead.
PATTERN = 1_000_003  # Random numbers are slow to draw, so a large tensor repeats this many.

Call = partial[Any]
Peers = dict[str, Call]


@dataclass(frozen=True)
class Case:
    """One of Griffin's records. Its `detail` reads like "512 tokens, 576 x 1536, float32"."""

    detail: str
    device: torch.device

    @property
    def sizes(self) -> list[int]:
        return [int(size) for size in re.findall(r"\b\d+\b", self.detail)]

    @property
    def dtype(self) -> torch.dtype:
        return getattr(torch, re.findall(r"\bb?float\d+\b", self.detail)[0])

    def says(self, word: str) -> bool:
        return word in self.detail.split(", ")

    def random(self, *shape: int) -> Tensor:
        """Of the case's own sizes, if none are given."""
        sizes = shape or self.sizes
        count = math.prod(sizes)
        pattern = torch.randn(min(count, PATTERN), device=self.device).to(self.dtype)
        return pattern.repeat(math.ceil(count / PATTERN))[:count].view(sizes)

    def weight(self, rows: int, columns: int) -> Tensor:
        return self.random(rows, columns).mul_(columns**-0.5)

    def row(self) -> Tensor:
        return self.random(self.sizes[-1])


def eager(function: Callable[..., object], *arguments: object, **options: object) -> Peers:
    """The one way to write a case. `--compile` compiles the peer of this name."""
    return {"eager": partial(function, *arguments, **options)}


def norm(case: Case, function: Callable[..., Tensor], *parameters: Tensor) -> Peers:
    def plain(x: Tensor) -> Tensor:
        return function(x, x.shape[-1:], *parameters, eps=1e-5)

    def after_residual(x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        total = x + residual
        return plain(total), total

    if case.says("residual"):
        return eager(after_residual, case.random(), case.random())
    return eager(plain, case.random())


def swiglu_mlp(case: Case) -> Peers:
    def run(x: Tensor, gate_and_up: Tensor, down: Tensor) -> Tensor:
        gate, up = functional.linear(x, gate_and_up).chunk(2, -1)
        return functional.linear(functional.silu(gate) * up, down)

    tokens, hidden, inner = case.sizes
    x = case.random(tokens, hidden)
    return eager(run, x, case.weight(2 * inner, hidden), case.weight(hidden, inner))


def ffn(case: Case) -> Peers:
    form = "none" if case.says("erf") else "tanh"

    def run(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
        activations = functional.gelu(functional.linear(x, w1, b1), approximate=form)
        return functional.linear(activations, w2, b2)

    tokens, hidden, inner = case.sizes
    first = case.weight(inner, hidden), case.random(inner)
    second = case.weight(hidden, inner), case.random(hidden)
    return eager(run, case.random(tokens, hidden), *first, *second)


def matmul(case: Case) -> Peers:
    rows, columns, depth = case.sizes
    b = case.weight(columns, depth).T
    return eager(
        torch.matmul, case.random(rows, depth), b if case.says("b transposed") else b.contiguous()
    )


def quantized_linear(case: Case) -> Peers:
    """In fp8, PyTorch is given activations that are rounded already."""
    tokens, depth, width = case.sizes
    if not case.says("fp8"):
        return eager(functional.linear, case.random(tokens, depth), case.weight(width, depth))
    x, weight = (
        (100 * case.random(rows, depth)).clamp(-448, 448).to(torch.float8_e4m3fn)
        for rows in (tokens, width)
    )
    ones = partial(torch.ones, device=case.device)
    product = partial(torch._scaled_mm, x, weight.T, out_dtype=case.dtype)
    by_row = partial(product, ones(tokens, 1), ones(1, width))
    return {
        "eager": by_row,
        "fast sums": partial(by_row, use_fast_accum=True),
        "one scale, fast sums": partial(product, ones(()), ones(()), use_fast_accum=True),
    }


def attention(case: Case, decoding: bool = False) -> Peers:
    batch, heads, kv_heads, keys, size = case.sizes
    q = case.random(batch, heads, 1 if decoding else keys, size)
    k, v = (case.random(batch, kv_heads, keys, size) for _ in range(2))
    # One query attends to every key. PyTorch would align a causal mask at the first.
    options = {"is_causal": case.says("causal") and not decoding, "enable_gqa": heads != kv_heads}
    peers = eager(functional.scaled_dot_product_attention, q, k, v, **options)

    def on(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return peers["eager"]()

    if case.device.type == "cuda":
        peers["cuDNN"] = partial(on, SDPBackend.CUDNN_ATTENTION)
        peers["flash"] = partial(on, SDPBackend.FLASH_ATTENTION)
    return peers


# By the names of Griffin's benchmarks.
BENCHMARKS: dict[str, Callable[[Case], Peers]] = {
    "silu": lambda case: eager(functional.silu, case.random()),
    "gelu": lambda case: eager(
        functional.gelu, case.random(), approximate="tanh" if case.says("tanh") else "none"
    ),
    "add": lambda case: eager(torch.add, case.random(), case.random()),
    "add_bias": lambda case: eager(torch.add, case.random(), case.row()),
    "silu_mul": lambda case: eager(
        lambda gate, up: functional.silu(gate) * up, case.random(), case.random()
    ),
    "variance": lambda case: eager(torch.var, case.random()),
    "layer_norm": lambda case: norm(case, functional.layer_norm, case.row(), case.row()),
    "rms_norm": lambda case: norm(case, functional.rms_norm, case.row()),
    "softmax": lambda case: eager(torch.softmax, case.random(), -1),
    "swiglu_mlp": swiglu_mlp,
    "ffn": ffn,
    "matmul": matmul,
    "quantized_linear": quantized_linear,
    "attention": attention,
    "decoding_attention": partial(attention, decoding=True),
}


def compiled(call: Call) -> Call:
    def run(*arguments: object) -> object:
        return call.func(*arguments, **call.keywords)

    torch.compiler.reset()
    return partial(torch.compile(run, dynamic=False), *call.args)


def capture(call: Callable[[], object], calls: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        for _ in range(calls):
            call()
        graph.capture_end()
    graph.replay()  # The first replay also uploads it.
    return graph


def graph_timer(call: Callable[[], object], calls: int) -> Callable[[int], float]:
    """Given how often to replay a graph of that many calls, it gives the GPU's time for one."""
    graph = capture(call, calls)

    def seconds(replays: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(replays):
            graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / replays / calls

    return seconds


def seconds_of(call: Call, device: torch.device, estimate: float, power_bound: bool) -> float:
    """The median time of one call, after a warm-up."""
    calls = min(math.ceil(ROUND_SECONDS / estimate), MOST_CALLS)
    rounds, replays = ROUNDS, 1
    call()
    timer: Timer
    if device.type == "cpu":
        for _ in range(HEAP_SETTLING_CALLS):
            call()
        timer = host_timer(call, calls)
    else:
        if power_bound:
            rounds = POWER_BOUND_ROUNDS
            replays = math.ceil(POWER_BOUND_SECONDS / (calls * estimate))
        timer = partial(graph_timer(call, calls), replays)
    return float(medians([timer], rounds, warm_up_rounds=0)[0])


def keep_freed_memory() -> None:
    """Griffin reuses its output, so PyTorch should not pay for fresh pages on every call."""
    trim_threshold, most_mappings = -1, -4  # glibc's M_TRIM_THRESHOLD and M_MMAP_MAX.
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(most_mappings, 0)


def time_peers(
    record: dict[str, Any], device: torch.device, with_compiler: bool
) -> dict[str, float]:
    ours = record["seconds"]
    peers = BENCHMARKS[record["benchmark"]](Case(record["detail"], device))
    if with_compiler:
        peers["compiled"] = compiled(peers["eager"])
    power_bound = record["benchmark"] in POWER_BOUND and record["size"] > FEW_TOKENS
    times = {}
    for name, call in peers.items():
        try:
            times[name] = seconds_of(call, device, ours, power_bound)
        except RuntimeError as error:
            if name == "eager":
                raise
            print(f"{name} does not run {record['detail']}: {error}", file=sys.stderr)
    return times


def compare(record: dict[str, Any], device: torch.device, with_compiler: bool) -> str:
    ours = record["seconds"]
    times = time_peers(record, device, with_compiler)
    # Griffin has already timed some peers itself, such as cuBLASLt.
    times |= {peer["name"]: ours * peer["ratio"] for peer in record["peers"]}
    theirs = ", ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in times.items())
    return (
        f"{record['benchmark']:<20}{record['detail']:<52}{min(times.values()) / ours:6.2f}"
        f"{ours * 1e6:11.1f}  {theirs}"
    )


def run_griffin(program: str, name: str, device: str) -> dict[str, Any] | None:
    """Its report, or None if it failed, in which case it has said why."""
    command = [program, "bench", name, "--device", device, "--json"]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return json.loads(result.stdout) if result.returncode == 0 else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="of " + ", ".join(BENCHMARKS))
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--griffin", default="griffin", help="the path of the program")
    parser.add_argument("--compile", action="store_true", help="time torch.compile too")
    parser.add_argument("--add-peers", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no PyTorch peer for '{name}'")
    return arguments


def use_device(description: dict[str, Any]) -> torch.device:
    """Sets PyTorch to run where Griffin did."""
    device = torch.device(description["id"])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    else:
        torch.set_num_threads(description["processors"])
        keep_freed_memory()
    return device


def print_heading(description: dict[str, Any]) -> None:
    threads = f", {description['processors']} threads" if description["id"] == "cpu" else ""
    print(f"{description['name']}{threads}; PyTorch {torch.__version__}; microseconds a call")
    print(f"{'benchmark':<20}{'case':<52}{'ratio':>6}{'Griffin':>11}  peers")


def add_peers(report: dict[str, Any], with_compiler: bool) -> None:
    """For bench/perf, which has run Griffin already. Prints the report after each case."""
    device = use_device(report["device"])
    for record in report["records"]:
        if record["benchmark"] not in BENCHMARKS:
            continue
        try:
            times = time_peers(record, device, with_compiler)
        except RuntimeError as error:  # Such as too little memory.
            print(f"PyTorch does not run {record['detail']}: {error}", file=sys.stderr)
            continue
        for name, seconds in times.items():
            ratio = seconds / record["seconds"]
            peer = {"name": f"PyTorch {name}", "rate": record["rate"] / ratio, "ratio": ratio}
            record["peers"].append(peer | {"took_turns": False})
        torch.cuda.empty_cache()
        print(json.dumps(report | {"pytorch": torch.__version__}), flush=True)


def main() -> int:
    arguments = parse_arguments()
    torch.set_grad_enabled(False)
    if arguments.add_peers:
        add_peers(json.load(sys.stdin), arguments.compile)
        return 0
    device = None
    status = 0
    for name in arguments.names or BENCHMARKS:
        try:
            report = run_griffin(arguments.griffin, name, arguments.device)
        except OSError as error:
            sys.exit(f"cannot run {arguments.griffin} ({error.strerror}); give --griffin its path")
        if report is None:
            status = 1
            continue
        if device is None:
            device = use_device(report["device"])
            print_heading(report["device"])
        for record in report["records"]:
            print(compare(record, device, arguments.compile), flush=True)
        torch.cuda.empty_cache()  # Griffin's next run needs the memory.
    return status


if __name__ == "__main__":
    sys.exit(main())
