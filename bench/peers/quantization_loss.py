#!/usr/bin/env python3
"""Measures what quantising loses: the mean KL divergence from float32 over the tokens of a text.

It takes an unquantised GGUF file from llama.cpp's convert_hf_to_gguf.py, which Griffin and llama.cpp
each quantise with their defaults. llama.cpp also rounds activations, so its files are run by Griffin
too, which shows the loss of their weights alone. It needs `pip install llama-cpp-python`.
"""

import argparse
import ctypes
import pydoc_data.topics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import llama_cpp
import numpy as np
from numpy.typing import NDArray

import griffin

WINDOW = 512
# Each scheme must lose no more than the weights of this type do.
RIVALS = {"int8": "Q8_0", "int4": "Q4_0"}

Floats: TypeAlias = NDArray[np.float32]
Logits: TypeAlias = Callable[[list[int]], Floats]


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(1, keepdims=True)
    sums = np.exp(shifted).sum(1, keepdims=True, dtype=np.float64)
    return shifted - np.log(sums).astype(np.float32)


class Reference:
    """Windows that are spread evenly over the text, and their distributions in float32."""

    def __init__(self, path: Path, text: str, count: int) -> None:
        model = griffin.load(path, device="cpu", dtype="float32")
        self.parameters = model.weight_bytes // 4
        tokens = model.encode(text)
        if len(tokens) < count * WINDOW:
            sys.exit(f"The text has {len(tokens)} tokens, but {count} windows need {count * WINDOW}")
        starts = np.linspace(0, len(tokens) - WINDOW, count).astype(int)
        self.windows = [tokens[start : start + WINDOW] for start in starts]
        self.expected = [log_softmax(model.logits(window)) for window in self.windows]

    def report(self, name: str, weight_bytes: int, logits: Logits) -> float:
        losses, agreements = [], []
        for window, expected in zip(self.windows, self.expected, strict=True):
            found = log_softmax(logits(window))
            losses.append((np.exp(expected) * (expected - found)).sum(1, dtype=np.float64).mean())
            agreements.append((found.argmax(1) == expected.argmax(1)).mean())
        error = np.std(losses, ddof=1) / len(losses) ** 0.5
        print(
            f"{name:24} {8 * weight_bytes / self.parameters:5.2f} bits a weight, KL "
            f"{np.mean(losses):.5f} ± {error:.5f}, the same top token {np.mean(agreements):.1%}",
            flush=True,
        )
        return float(np.mean(losses))


def quantize_by_peer(source: Path, target: Path, type_name: str) -> None:
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{type_name}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options)):
        sys.exit(f"llama.cpp cannot quantise {source}")


def peer_logits(path: Path) -> Logits:
    peer = llama_cpp.Llama(str(path), n_ctx=WINDOW, n_batch=WINDOW, logits_all=True, verbose=False)

    def logits(tokens: list[int]) -> Floats:
        peer.reset()
        peer.eval(tokens)
        return np.array(peer.scores, np.float32)

    return logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file in F32, F16 or BF16")
    parser.add_argument("--text", type=Path, help="default: Python's language reference")
    parser.add_argument("--windows", type=int, default=8, help=f"of {WINDOW} tokens each")
    parser.add_argument("--schemes", nargs="*", default=["int8", "int4", "fp8"])
    parser.add_argument("--types", nargs="*", default=list(RIVALS.values()), help="llama.cpp's")
    arguments = parser.parse_args()
    topics = "\n".join(pydoc_data.topics.topics.values())
    text = arguments.text.read_text("utf-8") if arguments.text else topics
    reference = Reference(arguments.model, text, arguments.windows)

    losses = {}
    for scheme in arguments.schemes:
        model = griffin.load(arguments.model, device="cpu", quantize=scheme)
        losses[scheme] = reference.report(f"Griffin's {scheme}", model.weight_bytes, model.logits)

    quiet = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(quiet, ctypes.c_void_p())
    for name in arguments.types:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.gguf")
            quantize_by_peer(arguments.model, path, name)
            model = griffin.load(path, device="cpu")
            losses[name] = reference.report(f"{name} in Griffin", model.weight_bytes, model.logits)
            opened = llama_cpp.llama_model_load_from_file(
                bytes(path), llama_cpp.llama_model_default_params()
            )
            size = llama_cpp.llama_model_size(opened)
            llama_cpp.llama_model_free(opened)
            reference.report(f"{name} in llama.cpp", size, peer_logits(path))

    for scheme, rival in RIVALS.items():
        if losses.get(scheme, 0) > losses.get(rival, np.inf):
            sys.exit(f"{scheme} loses more than {rival}")


if __name__ == "__main__":
    main()
