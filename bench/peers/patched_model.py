#!/usr/bin/env python3
"""Times a prompt through a model of transformers, with and without `griffin.patch`.

The model has random weights in a real one's shape, and sdpa. It runs in inference mode, fills its
default cache, and projects only the last position. All the variants take turns.
"""

import argparse
import copy
from collections.abc import Callable
from functools import partial

import torch
from language_models import SHAPES, Peer, make_peer
from timer import host_timer, medians

import griffin


def last_logits(model: Peer, prompt: torch.Tensor) -> torch.Tensor:
    with torch.inference_mode():
        return model(prompt, use_cache=True, logits_to_keep=1).logits.float().cpu()


def variants(model: Peer, modes: list[str]) -> dict[str, Peer]:
    patched = copy.deepcopy(model)
    griffin.patch(patched)
    models = {"transformers": model, "patched": patched}
    return models | {
        f"{name}, {mode}": torch.compile(each, mode=mode, fullgraph=True, dynamic=False)
        for name, each in models.items()
        for mode in modes
    }


def compare(runs: dict[str, Callable[[], torch.Tensor]], exact: torch.Tensor, rounds: int) -> None:
    errors = {name: float((run() - exact).abs().max()) for name, run in runs.items()}
    if max(errors.values()) > 2 * errors["transformers"] + 1e-4:
        raise SystemExit(f"The logits are wrong. Their largest errors are {errors}")
    times = dict(zip(runs, medians([host_timer(r) for r in runs.values()], rounds, 3), strict=True))
    compiled = min(t for name, t in times.items() if name.startswith("transformers,"))
    print(f"{'':36}{'ms':>8}{'x eager':>9}{'x compiled':>12}{'error':>8}")
    for name, seconds in times.items():
        ratios = f"{times['transformers'] / seconds:9.2f}{compiled / seconds:12.2f}"
        print(f"{name:36}{seconds * 1e3:8.2f}{ratios}{errors[name]:8.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="llama-3.2-1b")
    parser.add_argument("--tokens", type=int, default=2048)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument(
        "--modes", nargs="+", default=["default", "reduce-overhead"], help="of torch.compile"
    )
    options = parser.parse_args()

    torch.manual_seed(0)
    model = make_peer(options.shape, options.device, options.dtype)
    prompt = torch.randint(model.config.vocab_size, (1, options.tokens), device=options.device)
    exact = last_logits(copy.deepcopy(model).float(), prompt)
    models = variants(model, options.modes)
    compare({n: partial(last_logits, m, prompt) for n, m in models.items()}, exact, options.rounds)


if __name__ == "__main__":
    main()
