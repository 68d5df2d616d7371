"""PyTorch's side of attention in `griffin bench shapes`, which holds this text and runs it.

It first writes a line: "ready", or why it cannot serve. Then it answers each line that it reads:
a case's fields and its number of calls, with the back ends that take it; and a back end's name,
with the seconds of one call. It times as Griffin's side does.
"""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

try:
    import torch
    from torch import Tensor
    from torch.nn import functional
    from torch.nn.attention import SDPBackend, sdpa_kernel
except ImportError as error:
    print(f"python3 has no PyTorch: {error}")
    sys.exit(1)

BACK_ENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}
POOL_ELEMENTS = 1 << 31
OTHER_ELEMENTS = 1 << 26  # Over twice the L2 of an H100 or H200.

Timer = Callable[[], float]


@dataclass(frozen=True)
class Case:
    batch: int
    kv_heads: int
    group: int
    queries: int
    keys: int
    head_size: int
    causal: int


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

    def timer(self, case: Case, calls: int, attend: Callable[..., Tensor]) -> Timer:
        timer = graph_timer(lambda turn: attend(*self.of(case, turn)), calls, self.other.sum)
        timer()  # The first replay uploads the graph.
        return timer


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


def timers_for(case: Case, calls: int, operands: Operands) -> dict[str, Timer]:
    first, timers = operands.of(case, 0), {}
    for name, back_end in BACK_ENDS.items():
        attend = partial(pytorch, back_end, bool(case.causal))
        try:
            out = attend(*first)
        except RuntimeError:  # It has no kernel for the case.
            continue
        check(name, case, out, *first)
        timers[name] = operands.timer(case, calls, attend)
    return timers


def main() -> None:
    if not torch.cuda.is_available():
        print("python3's PyTorch has no CUDA")
        return
    torch.cuda.set_device(int(sys.argv[1]))
    warnings.simplefilter("ignore")  # Each back end that declines a case says why.
    operands = Operands()
    timers: dict[str, Timer] = {}
    print("ready", flush=True)
    for line in map(str.strip, sys.stdin):
        if line in timers:
            print(timers[line](), flush=True)
            continue
        *fields, calls = map(int, line.split())
        timers = timers_for(Case(*fields), calls, operands)
        print(*timers, flush=True)


if __name__ == "__main__":
    main()
