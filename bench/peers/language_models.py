#!/usr/bin/env python3
"""Times Griffin's models beside transformers at batch 1, checks them, and measures their memory.

Both read one checkpoint of random weights in a real model's shape, and take turns. Transformers
runs with sdpa and its default cache, in inference mode, and projects only the last position. Its
loop is a bare one, which is faster than `generate` and does not wait for the GPU between steps.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import torch
import transformers

import griffin

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import Timer, host_timer, medians, timed

SHORT_PROMPT = 32
CHECKED_TOKENS = 16
MEGABYTE = 1e6

GPT2 = {"model_type": "gpt2"}
LLAMA = {"model_type": "llama", "tie_word_embeddings": True, "rms_norm_eps": 1e-5}
SHAPES: dict[str, dict[str, Any]] = {
    "distilgpt2": {**GPT2, "n_layer": 6},
    "gpt2": GPT2,
    "smollm2-135m": {
        **LLAMA,
        "vocab_size": 49152,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "max_position_embeddings": 8192,
    },
    "qwen3-0.6b": {
        "model_type": "qwen3",
        "tie_word_embeddings": True,
        "vocab_size": 151936,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "max_position_embeddings": 40960,
    },
    "gemma-3-1b": {
        "model_type": "gemma3_text",
        "vocab_size": 262144,
        "hidden_size": 1152,
        "intermediate_size": 6912,
        "num_hidden_layers": 26,
        "num_attention_heads": 4,
        "num_key_value_heads": 1,
        "head_dim": 256,
        "sliding_window": 512,
        "max_position_embeddings": 32768,
    },
    "llama-3.2-1b": {
        **LLAMA,
        "vocab_size": 128256,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131072,
        "rope_theta": 500000.0,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 8192,
        },
    },
}

Peer: TypeAlias = Any
Generate: TypeAlias = Callable[[list[int], int], list[int]]


def make_peer(shape: str, device: str, dtype: str) -> Peer:
    config = transformers.AutoConfig.for_model(**SHAPES[shape], eos_token_id=None)
    with torch.device(device):
        peer = transformers.AutoModelForCausalLM.from_config(
            config, dtype=getattr(torch, dtype), attn_implementation="sdpa"
        )
    return peer.eval().requires_grad_(False)


def peer_generate(peer: Peer, prompt: list[int], count: int) -> list[int]:
    with torch.inference_mode():
        tokens, cache = [torch.tensor([prompt], device=peer.device)], None
        for step in range(count):
            # cuDNN plans anew for each length of the cache, which takes ten times a step.
            torch.backends.cuda.enable_cudnn_sdp(step == 0)
            output = peer(tokens[-1], past_key_values=cache, use_cache=True, logits_to_keep=1)
            tokens.append(output.logits.argmax(-1))
            cache = output.past_key_values
        return list(torch.cat(tokens[1:], 1)[0].tolist())


def step_timer(generate: Generate, prompt: list[int], steps: int) -> Timer:
    prefill, whole = (host_timer(partial(generate, prompt, count)) for count in (1, 1 + steps))
    return lambda: (whole() - prefill()) / steps


def copy_bandwidth(device: str) -> float:
    """Bytes read plus bytes written in a second, by the faster of a kernel and a plain copy."""
    source = torch.rand(2**29, device=device)
    destination = torch.empty_like(source)

    def ten_times(copy: Callable[[], object]) -> None:
        for _ in range(10):
            copy()
        torch.cuda.synchronize(device)

    copies = partial(torch.neg, source, out=destination), partial(destination.copy_, source)
    times = medians([host_timer(partial(ten_times, copy)) for copy in copies], 3)
    return float(10 * 2 * source.nbytes / min(times))


def check_tokens(
    peer: Peer, texts: list[tuple[list[int], list[int]]]
) -> tuple[torch.Tensor, float]:
    """That each prompt's new tokens are the best for the peer in float32, which it then stays in.

    The bound on a logit is 1e-3, or twice the peer's own error in its type. Returns the last text's
    logits and that bound.
    """

    def peer_logits(prompt: list[int], added: list[int]) -> torch.Tensor:
        inputs = torch.tensor([prompt + added[:-1]], device=peer.device)
        return peer(inputs, logits_to_keep=len(added)).logits[0].float().cpu()

    rounded = [peer_logits(*text) for text in texts]
    peer.float()
    for (prompt, added), theirs in zip(texts, rounded, strict=True):
        exact = peer_logits(prompt, added)
        bound = max(1e-3, 2 * float((theirs - exact).abs().max()))
        regret = float((exact.amax(1) - exact[range(len(added)), added]).max())
        if not regret <= 2 * bound:
            sys.exit(f"Wrong: a token is {regret} short of the best")
    return exact, bound


def check(model: griffin.Model, peer: Peer, prompt: list[int]) -> str:
    added = model.generate(prompt, CHECKED_TOKENS)
    exact, bound = check_tokens(peer, [(prompt, added)])
    logits = torch.from_numpy(model.logits(prompt + added[:-1])[-CHECKED_TOKENS:])
    if not (error := float((logits - exact).abs().max())) <= bound:
        sys.exit(f"Wrong: logits are off by {error}")
    return f"logits within {error:.1e} of transformers in float32, of {bound:.1e} allowed"


def describe_hardware(device: str) -> str:
    threads = f"{torch.get_num_threads()} CPU threads"
    hardware = threads if device == "cpu" else torch.cuda.get_device_name(device)
    return f"{hardware}; transformers {transformers.__version__}, PyTorch {torch.__version__}"


def describe_memory(model: griffin.Model, folder: str) -> str:
    script = Path(__file__).with_name("peak_memory.py")
    peak = int(subprocess.check_output([sys.executable, script, folder, model.device, model.dtype]))
    needed = model.weight_bytes + model.cache_bytes
    return (
        f"peak {peak / MEGABYTE:.0f} MB = weights {model.weight_bytes / MEGABYTE:.0f} + cache "
        f"{model.cache_bytes / MEGABYTE:.0f} + {(peak - needed) / MEGABYTE:.0f} "
        f"({peak / needed - 1:.1%})"
    )


def compare(shape: str, device: str, dtype: str, rounds: int) -> None:
    on_cpu = device == "cpu"
    prompt_length, steps = (512, 32) if on_cpu else (2048, 128)
    torch.manual_seed(0)
    peer = make_peer(shape, device, dtype)
    with tempfile.TemporaryDirectory() as folder:
        peer.save_pretrained(folder)
        # The same prompt is timed again and again, so it must not come from the cache.
        model, seconds = timed(partial(griffin.load, folder, device=device, reuse_prefixes=False))
        print(f"\n{shape}, {dtype}: loaded in {seconds:.2f} s")
        print(f"  memory    {describe_memory(model, folder)}")

    prompt_length = min(prompt_length, model.max_context - CHECKED_TOKENS)
    prompt = torch.randint(model.vocabulary_size, (prompt_length,)).tolist()
    sides: list[Generate] = [model.generate, partial(peer_generate, peer)]
    ours, theirs = medians(
        [step_timer(side, prompt[:SHORT_PROMPT], steps) for side in sides], rounds
    )
    print(f"  decoding  {1 / ours:.1f} tokens/s beside {1 / theirs:.1f}: {theirs / ours:.2f} times")
    if not on_cpu:
        rate, ceiling = model.weight_bytes / ours, copy_bandwidth(device)
        print(f"  weights   {rate / 1e9:.0f} GB/s: {rate / ceiling:.1%} of {ceiling / 1e9:.0f}")
    ours, theirs = medians(
        [host_timer(partial(side, prompt, 1)) for side in sides],
        rounds if on_cpu else 5 * rounds,
    )
    print(
        f"  prompt    {prompt_length} tokens in {ours * 1e3:.2f} ms beside {theirs * 1e3:.2f}: "
        f"{theirs / ours:.2f} times"
    )
    print(f"  check     {check(model, peer, prompt)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--device", default=griffin.devices()[:2][-1])
    parser.add_argument("--dtype", help="default: float32 on the CPU, and bfloat16 on a GPU")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.shapes) - set(SHAPES):
        parser.error(f"there is no shape {min(unknown)}")

    on_cpu = arguments.device == "cpu"
    print(describe_hardware(arguments.device))
    transformers.logging.disable_progress_bar()
    dtype = arguments.dtype or ("float32" if on_cpu else "bfloat16")
    for shape in arguments.shapes or (list(SHAPES)[:3] if on_cpu else list(SHAPES)[-1:]):
        compare(shape, arguments.device, dtype, arguments.rounds)


if __name__ == "__main__":
    main()
