#!/usr/bin/env python3
"""Times one sequence of Llama-3.1-8B's shape on a GPU, quantised and in bfloat16, in turns.

The checkpoint has random weights and takes 16 GB. It is written to the folder that is given,
unless it is there already. The scheme q4_k_m is a GGUF file of random codes, in the mix of types
that llama.cpp gives that name, and needs the gguf package.
"""

import argparse
import json
import math
import sys
from collections import ChainMap
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

import griffin

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from timer import Timer, host_timer, medians, timed

VOCABULARY, HIDDEN, INNER, LAYERS, KV_WIDTH = 128256, 4096, 14336, 32, 1024
CONFIG = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
    "eos_token_id": None,
}
LAYER: dict[str, tuple[int, ...]] = {
    "input_layernorm": (HIDDEN,),
    "post_attention_layernorm": (HIDDEN,),
    "self_attn.q_proj": (HIDDEN, HIDDEN),
    "self_attn.k_proj": (KV_WIDTH, HIDDEN),
    "self_attn.v_proj": (KV_WIDTH, HIDDEN),
    "self_attn.o_proj": (HIDDEN, HIDDEN),
    "mlp.gate_proj": (INNER, HIDDEN),
    "mlp.up_proj": (INNER, HIDDEN),
    "mlp.down_proj": (HIDDEN, INNER),
}
SHARDS: list[Mapping[str, tuple[int, ...]]] = [
    {"model.embed_tokens": (VOCABULARY, HIDDEN)},
    {"model.norm": (HIDDEN,), "lm_head": (VOCABULARY, HIDDEN)},
    *({f"model.layers.{i}.{name}": shape for name, shape in LAYER.items()} for i in range(LAYERS)),
]
PATTERN = 1_000_003  # Random numbers are slow to draw, so a matrix repeats this many of its own.
STEPS = 128
GGUF_FILE = "q4_k_m.gguf"


def deviation(name: str) -> float:
    """Embeddings that outweigh the layers keep the logits from being chaotic."""
    return 1 if "embed" in name else 0.005


def write_shard(folder: Path, index: int) -> dict[str, str]:
    """Gives the file of each of its tensors."""
    header, end = {}, 0
    for name, shape in SHARDS[index].items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path = folder / f"model-{index}.safetensors"
    random = np.random.default_rng(index)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, shape in SHARDS[index].items():
            values = random.standard_normal(PATTERN, np.float32) * deviation(name)
            bits = ((values + (len(shape) == 1)).view(np.uint32) >> 16).astype(np.uint16)
            for left in range(math.prod(shape), 0, -PATTERN):
                file.write(bits[:left].data)
    return dict.fromkeys(header, path.name)


def write_checkpoint(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        shards = pool.map(partial(write_shard, folder), range(len(SHARDS)))
        files = {name: file for shard in shards for name, file in shard.items()}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    (folder / "config.json").write_text(json.dumps(CONFIG))


def write_q4_k_m(path: Path) -> None:
    import gguf

    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(VOCABULARY)
    writer.add_context_length(8192)
    writer.add_embedding_length(HIDDEN)
    writer.add_feed_forward_length(INNER)
    writer.add_block_count(LAYERS)
    writer.add_head_count(32)
    writer.add_head_count_kv(8)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    richer_layers = {*range(4), *range(6, 28, 3), *range(28, LAYERS)}
    richer = {"lm_head"} | {
        f"model.layers.{i}.{name}"
        for i in richer_layers
        for name in ("self_attn.v_proj", "mlp.down_proj")
    }
    for name, shape in ChainMap(*map(dict, SHARDS)).items():
        stored = f"{names.get_name(name)}.weight"
        if len(shape) == 1:
            writer.add_tensor(stored, np.ones(shape, np.float32))
            continue
        kind = gguf.GGMLQuantizationType["Q6_K" if name in richer else "Q4_K"]
        blocks = random.integers(256, size=(10_007, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
        # These scales centre the weights, and give them the deviation of the other checkpoint's.
        if name in richer:
            blocks.view(np.float16)[:, -1] = deviation(name) / 1370
        else:
            blocks.view(np.float16)[:, :2] = np.array([1, 7.5]) * deviation(name) / 260
        codes = np.resize(blocks, (shape[0], shape[1] // 256 * blocks.shape[1]))
        writer.add_tensor(stored, codes, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def load(
    folder: Path, scheme: Literal["int4", "int8", "fp8", "q4_k_m"] | None = None
) -> griffin.Model:
    if scheme != "q4_k_m":
        return griffin.load(folder, device="cuda", reuse_prefixes=False, quantize=scheme)
    return griffin.load(folder / GGUF_FILE, device="cuda", reuse_prefixes=False)


def step_timer(model: griffin.Model, prompt: list[int]) -> Timer:
    first, whole = (host_timer(partial(model.generate, prompt, count)) for count in (1, 1 + STEPS))
    return lambda: (whole() - first()) / STEPS


def check(model: griffin.Model, plain: griffin.Model | None, prompt: list[int]) -> str:
    """That the model decodes what it scores best in one pass, and scores much as `plain` does."""
    added = model.generate(prompt, 16)
    text = prompt + added[:-1]
    ours = model.logits(text)[-len(added) :]
    if not (regret := (ours.max(1) - ours[range(len(added)), added]).max() / ours.std()) < 0.1:
        sys.exit(f"Wrong: a token is {regret} deviations short")
    if plain is None:
        return "its tokens are those of one pass"
    theirs = plain.logits(text)[-len(added) :]
    if not (error := (ours - theirs).std() / theirs.std()) < 0.5:
        sys.exit(f"Wrong: logits are {error} off")
    return f"logits {error:.1%} from bfloat16's"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--schemes", nargs="*", default=["int4", "int8", "fp8", "q4_k_m"])
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (folder / "config.json").exists():
        write_checkpoint(folder)
    if "q4_k_m" in arguments.schemes and not (folder / GGUF_FILE).exists():
        write_q4_k_m(folder / GGUF_FILE)

    plain = load(folder)
    prompt = np.random.default_rng(0).integers(plain.vocabulary_size, size=32).tolist()
    for scheme in arguments.schemes:
        model, seconds = timed(partial(load, folder, scheme))
        ours, theirs = medians([step_timer(side, prompt) for side in (model, plain)], 3)
        checked = check(model, None if scheme == "q4_k_m" else plain, prompt)
        print(
            f"{scheme}: {1 / ours:.1f} tokens/s beside {1 / theirs:.1f}: "
            f"{theirs / ours:.2f} times; {model.weight_bytes / 1e9:.2f} GB, "
            f"loaded in {seconds:.1f} s; {checked}",
            flush=True,
        )


if __name__ == "__main__":
    main()
