"""Tiny GGUF files, written by the `gguf` package. A test that needs one is skipped without it."""

import re

import numpy as np
import pytest
from tiny_models import LLAMA, random_tensors

gguf = pytest.importorskip("gguf")

NARROW = LLAMA | {"intermediate_size": 96}
WIDE = LLAMA | {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1}
# Where a K-quant's block has its float16s, and their sizes for weights of about 0.06.
_K_SCALES = {"Q4_K": (0, [2e-4, 15e-4]), "Q5_K": (0, [1e-4, 15e-4]), "Q6_K": (208, [4e-5])}


def encode(values, kind):
    """The stored array. The package cannot make K-quants, but any bytes are one."""
    if kind not in _K_SCALES:
        return gguf.quants.quantize(values, gguf.GGMLQuantizationType[kind])
    random = np.random.default_rng(values.view(np.uint32)[0, :8])
    size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]][1]
    blocks = random.integers(0, 256, (values.size // 256, size), np.uint8)
    start, typical = _K_SCALES[kind]
    scales = (random.uniform(0.7, 1.3, (len(blocks), 1)) * typical).astype(np.float16)
    blocks[:, start : start + 2 * len(typical)] = scales.view(np.uint8)
    return blocks.reshape(len(values), -1)


def write_gguf(path, family, options, tensors, **layout):
    """`tensors` has a type and a stored array for each name. In `options`, "." is the family."""
    writer = gguf.GGUFWriter(path, family, **layout)
    for key, value in options.items():
        if key == "general.alignment":
            writer.add_custom_alignment(value)
        elif value is not None:
            name = family + key if key.startswith(".") else key
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    for name, (kind, stored) in tensors.items():
        writer.add_tensor(name, stored, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def convert_tensors(family, config, tensors, kinds):
    """Does what llama.cpp's converter does. Returns those, and the values that they then have.

    `kinds` has the matrices' types, by patterns for their new names.
    """
    architecture = {name: number for number, name in gguf.MODEL_ARCH_NAMES.items()}[family]
    names = gguf.get_tensor_name_map(architecture, 8)
    converted, expanded = {}, {}
    for old, values in tensors.items():
        name = names.get_name(old, (".weight", ".bias"))
        is_matrix = values.ndim == 2 and name != "position_embd.weight"
        matching = [kind for pattern, kind in kinds.items() if re.search(pattern, name)]
        kind = matching[0] if is_matrix and matching else "F32"
        transposed = family == "gpt2" and name.startswith("blk")
        stored = encode(np.ascontiguousarray(values.T if transposed else values), kind)
        plain = gguf.quants.dequantize(stored, gguf.GGMLQuantizationType[kind])
        expanded[old] = plain.T if transposed else plain
        if family == "gemma3" and name.endswith("norm.weight"):
            stored = stored + 1
        if family in {"llama", "smollm3"} and (found := re.search(r"attn_([qk])\.", name)):
            heads = config["num_attention_heads" if found[1] == "q" else "num_key_value_heads"]
            halves = stored.reshape(heads, 2, -1, *stored.shape[1:])
            stored = halves.swapaxes(1, 2).reshape(stored.shape)
        converted[name] = kind, stored
    return converted, expanded


def llama_options(config):
    return {
        ".block_count": config["num_hidden_layers"],
        ".context_length": config["max_position_embeddings"],
        ".embedding_length": config["hidden_size"],
        ".feed_forward_length": config["intermediate_size"],
        ".attention.head_count": config["num_attention_heads"],
        ".attention.head_count_kv": config["num_key_value_heads"],
        ".attention.key_length": config.get("head_dim"),
        ".attention.layer_norm_rms_epsilon": config.get("rms_norm_eps", 1e-6),
        ".rope.freq_base": config.get("rope_theta"),
    }


def write_llama(path, config=NARROW, kinds=None, options=None, extra=None, **layout):
    """Returns the weights as the package expands them, under transformers' names."""
    tensors = {
        name: values / (values.shape[1] / 64) ** 0.5 if values.ndim == 2 else values
        for name, values in random_tensors(config).items()
    }
    converted, expanded = convert_tensors("llama", config, tensors, kinds or {"": "Q8_0"})
    converted = {name: pair for name, pair in (converted | (extra or {})).items() if pair}
    write_gguf(path, "llama", llama_options(config) | (options or {}), converted, **layout)
    return expanded
