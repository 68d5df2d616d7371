#!/usr/bin/env python3
"""Times Griffin beside llama.cpp on the CPU, at 16, 8 and 4 bits, and checks that they agree.

Both read one GGUF file of random weights in a real model's shape, with every matrix of one type,
and take turns on the same threads. llama.cpp runs with and without flash attention, and its better
time counts. docs/measuring.md says how to build it.
"""

import argparse
import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import gguf
import llama_cpp
import numpy as np
from numpy.typing import NDArray

import griffin

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import Timer, medians

PROMPT = 512
SHORT_PROMPT = 32
STEPS = 32
CONTEXT = 1024
# Rows are drawn once for each width, and repeated. Memory holds every copy, so no time changes.
DRAWN_ROWS = 1021
# llama.cpp rounds activations to 8 bits. A wrong layout would give an error above 1.
MOST_RELATIVE_ERROR = 0.1

Generate: TypeAlias = Callable[[list[int], int], object]
Clock: TypeAlias = Callable[[], float]


class Shape(NamedTuple):
    vocabulary: int
    hidden: int
    intermediate: int
    layers: int
    heads: int
    kv_heads: int


SHAPES = {
    "smollm2-135m": Shape(49152, 576, 1536, 30, 9, 3),
    "llama-3.2-1b": Shape(128256, 2048, 8192, 16, 32, 8),
}
TYPES = ["F16", "BF16", "Q8_0", "Q4_0"]


def write_model(path: Path, shape: Shape, type_name: str) -> None:
    kind = gguf.GGMLQuantizationType[type_name]
    random = np.random.default_rng(0)
    drawn = {
        width: gguf.quantize(random.standard_normal((DRAWN_ROWS, width), np.float32) / 50, kind)
        for width in (shape.hidden, shape.intermediate)
    }
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.intermediate)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")

    def add_matrix(name: str, rows: int, width: int) -> None:
        values = drawn[width][random.integers(DRAWN_ROWS, size=rows)]
        writer.add_tensor(f"{name}.weight", values, raw_dtype=kind)

    norm = np.ones(shape.hidden, np.float32)
    kv_width = shape.hidden // shape.heads * shape.kv_heads
    add_matrix("token_embd", shape.vocabulary, shape.hidden)
    writer.add_tensor("output_norm.weight", norm)
    for layer in range(shape.layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", norm)
        for name, rows, width in (
            ("attn_q", shape.hidden, shape.hidden),
            ("attn_k", kv_width, shape.hidden),
            ("attn_v", kv_width, shape.hidden),
            ("attn_output", shape.hidden, shape.hidden),
            ("ffn_gate", shape.intermediate, shape.hidden),
            ("ffn_up", shape.intermediate, shape.hidden),
            ("ffn_down", shape.hidden, shape.intermediate),
        ):
            add_matrix(f"blk.{layer}.{name}", rows, width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Peer:
    """A llama.cpp context, driven through its C API with nothing in between."""

    def __init__(self, model: object, vocabulary: int, threads: int, flash_attention: bool) -> None:
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = CONTEXT
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash_attention)
        self.context = llama_cpp.llama_init_from_model(model, options)
        self.vocabulary = vocabulary

    def append(self, tokens: list[int]) -> NDArray[np.float32]:
        """The logits that follow the last token."""
        ids = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(self.context, llama_cpp.llama_batch_get_one(ids, len(tokens))):
            sys.exit("llama_decode failed")
        logits = llama_cpp.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (self.vocabulary,))

    def prefill(self, prompt: list[int]) -> NDArray[np.float32]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), False)
        return self.append(prompt)

    def generate(self, prompt: list[int], count: int) -> None:
        token = int(self.prefill(prompt).argmax())
        for _ in range(count - 1):
            token = int(self.append([token]).argmax())


def seconds(clock: Clock, generate: Generate, prompt: list[int], count: int) -> float:
    start = clock()
    generate(prompt, count)
    return clock() - start


def step_seconds(clock: Clock, generate: Generate, prompt: list[int]) -> float:
    prefill, whole = (seconds(clock, generate, prompt, count) for count in (1, 1 + STEPS))
    return (whole - prefill) / STEPS


def report(what: str, tokens: int, timers: list[Timer], rounds: int) -> None:
    # The check has warmed every side up.
    ours, *peers = medians(timers, rounds, warm_up_rounds=0)
    theirs = min(peers)
    rates = f"{tokens / ours:.1f} tokens/s beside {tokens / theirs:.1f}"
    print(f"  {what:9} {rates}: {theirs / ours:.2f} times", flush=True)


def compare(path: Path, shape: Shape, threads: int, rounds: int, clock: Clock) -> None:
    # The same prompt is timed again and again, so it must not come from the cache.
    model = griffin.load(path, device="cpu", reuse_prefixes=False)
    loaded = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    peers = [Peer(loaded, shape.vocabulary, threads, flash) for flash in (False, True)]
    prompt = np.random.default_rng(1).integers(shape.vocabulary, size=PROMPT).tolist()
    short = prompt[:SHORT_PROMPT]

    logits = model.logits(short)[-1]
    error = max(np.linalg.norm(peer.prefill(short) - logits) for peer in peers)
    if not (relative := error / np.linalg.norm(logits)) <= MOST_RELATIVE_ERROR:
        sys.exit(f"Wrong: the logits differ by {relative:.1%}")
    print(f"  check     the logits differ by {relative:.2%}")

    sides: list[Generate] = [model.generate, *(peer.generate for peer in peers)]
    report("decoding", 1, [partial(step_seconds, clock, side, short) for side in sides], rounds)
    report("prompt", PROMPT, [partial(seconds, clock, side, prompt, 1) for side in sides], rounds)
    for peer in peers:
        llama_cpp.llama_free(peer.context)
    llama_cpp.llama_model_free(loaded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="count processor time, for one thread on a machine that is busy",
    )
    arguments = parser.parse_args()
    griffin.set_num_threads(arguments.threads)
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    quiet = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(quiet, ctypes.c_void_p())
    llama_cpp.llama_backend_init()
    print(f"{arguments.threads} threads; llama-cpp-python {llama_cpp.__version__}")
    print(llama_cpp.llama_print_system_info().decode())
    for name in arguments.shapes:
        for type_name in arguments.types:
            print(f"\n{name}, {type_name}")
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.gguf")
                write_model(path, SHAPES[name], type_name)
                compare(path, SHAPES[name], arguments.threads, arguments.rounds, clock)


if __name__ == "__main__":
    main()
