"""GGUF files, held to the `gguf` package's own expansion of their weights."""

import re
import struct

import numpy as np
import pytest
from test_model_families import BASE, FAMILIES, LONGROPE
from tiny_gguf import NARROW, WIDE, convert_tensors, gguf, llama_options, write_gguf, write_llama
from tiny_models import (
    CONFIGS,
    GPT2,
    LLAMA3_ROPE,
    llama_logits,
    random_tokens,
    rope_frequencies,
    tolerance_of,
)
from tiny_peers import peer_logits, write_peer

import griffin

TOKENS = random_tokens(40)
BIASED = NARROW | {"attention_bias": True}
# The config, the types, and the schemes that they become.
TYPES = {
    **{kind: (BIASED, {"": kind}, ()) for kind in ("F32", "F16", "BF16", "Q4_1", "Q5_1")},
    **{kind: (BIASED, {"": kind}, ("int8",)) for kind in ("Q8_0", "Q5_0")},
    "Q4_0": (BIASED, {"": "Q4_0"}, ("int4",)),
    **{kind: (WIDE, {"": kind}, (kind.lower(),)) for kind in ("Q4_K", "Q5_K", "Q6_K")},
    "as Q4_K_M": (
        WIDE | {"tie_word_embeddings": True},
        {"attn_v|ffn_down|token_embd": "Q6_K", "": "Q4_K"},
        ("q4_k", "q6_k"),
    ),
    "mixed": (
        BIASED,
        {"attn_k|^output": "F16", "ffn_up": "Q8_0", "ffn_down": "Q4_1", "": "Q4_0"},
        ("int4", "int8"),
    ),
}


def assert_logits(model, expected, tokens=TOKENS):
    np.testing.assert_allclose(model.logits(tokens), expected, rtol=0, atol=tolerance_of(model))


@pytest.mark.parametrize(("config", "kinds", "schemes"), TYPES.values(), ids=TYPES)
def test_each_type_keeps_its_values(tmp_path, device, config, kinds, schemes):
    tensors = write_llama(tmp_path / "m.gguf", config, kinds)
    expected = llama_logits(config, tensors, TOKENS)
    assert expected.std() > 0.5
    for dtype in ("auto", "float32", *(["float16"] if device == "cuda" else [])):
        model = griffin.load(tmp_path / "m.gguf", device=device, dtype=dtype)
        assert model.quantization == schemes
        assert_logits(model, expected)
        added = model.generate(TOKENS[:5], 8)
        rows = llama_logits(config, tensors, TOKENS[:5] + added)[4:-1]
        assert (rows.max(1) - rows[range(8), added]).max() <= 2 * tolerance_of(model)


@pytest.mark.parametrize(
    ("kind", "on_cpu", "on_gpu"),
    [("Q4_0", 4.5, 4.5), ("Q4_K", 4.625, 5), ("Q5_K", 5.625, 9), ("Q6_K", 6.5625, 8.75)],
)
def test_the_bits_a_weight(tmp_path, device, kind, on_cpu, on_gpu):
    tensors = write_llama(tmp_path / "m.gguf", WIDE | {"vocab_size": 128}, {"": kind})
    bits = {1: 32, 2: on_cpu if device == "cpu" else on_gpu}
    model = griffin.load(tmp_path, device=device, dtype="float32")
    assert 8 * model.weight_bytes == sum(x.size * bits[x.ndim] for x in tensors.values())


def llama3_divisors():
    config = BASE | {"rope_scaling": LLAMA3_ROPE}
    return rope_frequencies(BASE, 16) / rope_frequencies(config, 16)


# The family, its config, and the keys and tensors that the converter makes of its options.
CONVERTED = {
    "gpt2": (
        "gpt2",
        GPT2 | {"n_embd": 64, "n_head": 4, "n_ctx": 96, "bos_token_id": 0, "eos_token_id": 0},
        {".block_count": 2, ".context_length": 96, ".embedding_length": 64}
        | {".feed_forward_length": 256, ".attention.head_count": 4}
        | {".attention.layer_norm_epsilon": 1e-5},
    ),
    "llama3": ("llama", BASE | {"rope_scaling": LLAMA3_ROPE}, {"rope_freqs": llama3_divisors()}),
    "llama, linear": (
        "llama",
        BASE | CONFIGS["llama linear"],
        {".rope.scaling.type": "linear", ".rope.scaling.factor": 4.0},
    ),
    "qwen2, yarn": (
        "qwen2",
        FAMILIES["yarn"][0],
        {".rope.scaling.type": "yarn", ".rope.scaling.factor": 4.0}
        | {".rope.scaling.original_context_length": 48},
    ),
    "qwen3": ("qwen3", FAMILIES["qwen3"][0], {}),
    "gemma3": (
        "gemma3",
        FAMILIES["gemma3"][0]
        | {"num_hidden_layers": 6, "sliding_window_pattern": 6, "query_pre_attn_scalar": 32}
        | {"rope_theta": 900.0, "rope_local_base_freq": 50.0}
        | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        {".attention.sliding_window": 7, ".rope.freq_base_swa": 50.0}
        | {".rope.scaling.type": "linear", ".rope.scaling.factor": 8.0},
    ),
    "phi3": (
        "phi3",
        FAMILIES["phi3"][0] | {"rms_norm_eps": 1e-5},
        {".attention.sliding_window": 11},
    ),
    "phi3, longrope": (
        "phi3",
        FAMILIES["phi3, longrope"][0] | {"rms_norm_eps": 1e-5},
        {".rope.dimension_count": 12, ".rope.scaling.original_context_length": 60}
        | {".rope.scaling.attn_factor": float(np.sqrt(1 + np.log(8) / np.log(60)))}
        | {f"rope_factors_{k}": np.array(LONGROPE[f"{k}_factor"]) for k in ("long", "short")},
    ),
    "smollm3": ("smollm3", FAMILIES["smollm3"][0] | {"rope_theta": 2e6}, {}),
}


@pytest.mark.parametrize(("family", "config", "extras"), CONVERTED.values(), ids=CONVERTED)
def test_a_family_agrees_with_transformers(tmp_path, device, family, config, extras):
    config = config | {"intermediate_size": 96}
    peer = write_peer(tmp_path, config, "AutoModelForCausalLM")
    options = {key: value for key, value in extras.items() if key.startswith(".")}
    options = options if family == "gpt2" else llama_options(config) | options
    vectors = {
        f"{name}.weight": ("F32", values.astype(np.float32))
        for name, values in extras.items()
        if not name.startswith(".")
    }
    for kinds in ({"": "F16"}, {"": "Q8_0"}, {"attn_v|ffn_gate": "Q8_0", "": "Q4_0"}):
        weights = {name: values.numpy() for name, values in peer.named_parameters()}
        converted, expanded = convert_tensors(family, config, weights, kinds)
        path = write_gguf(tmp_path / "m.gguf", family, options, converted | vectors)
        for name, values in weights.items():
            values[:] = expanded[name]
        model = griffin.load(path, device=device)
        assert_logits(model, peer_logits(peer, TOKENS))
        assert model.dtype == "float16" or model.quantization
    assert model.max_context == griffin.load(tmp_path, device="cpu").max_context


def test_q_k_and_v_may_be_one_tensor(tmp_path):
    tensors = write_llama(tmp_path / "m.gguf", BIASED, {"": "F32"})
    converted, _ = convert_tensors("llama", BIASED, tensors, {})
    for name in [name for name in converted if "attn_q." in name]:
        parts = [converted.pop(name.replace("_q.", f"_{part}."))[1] for part in "qkv"]
        converted[name.replace("_q.", "_qkv.")] = "F32", np.concatenate(parts)
    path = write_gguf(tmp_path / "m.gguf", "llama", llama_options(BIASED), converted)
    assert_logits(griffin.load(path, device="cpu"), llama_logits(BIASED, tensors, TOKENS))


def test_an_unquantised_file_can_be_quantised_and_no_other(tmp_path):
    write_llama(tmp_path / "m.gguf", kinds={"": "F16"})
    assert griffin.load(tmp_path, device="cpu", quantize="fp8").quantization == ("fp8",)
    for kind in ("Q8_0", "Q4_1"):
        write_llama(tmp_path / "m.gguf", kinds={"ffn_up": kind})
        with pytest.raises(griffin.Error, match=r"int4, but .*ffn_up.weight is quantised already"):
            griffin.load(tmp_path, quantize="int4")


def test_the_ways_to_name_a_file(tmp_path):
    expected = llama_logits(NARROW, write_llama(tmp_path / "a.gguf"), TOKENS)
    write_gguf(tmp_path / "mmproj-a.gguf", "clip", {}, {})
    (tmp_path / "._a.gguf").write_bytes(b"\0\5\26\7")
    assert_logits(griffin.load(tmp_path, device="cpu"), expected)
    write_llama(tmp_path / "b.gguf", kinds={"": "Q4_0"})
    with pytest.raises(griffin.Error, match=r'several GGUF files.*"a.gguf", "b.gguf"'):
        griffin.load(tmp_path)
    assert_logits(griffin.load(tmp_path, gguf_file="a.gguf", device="cpu"), expected)
    assert_logits(
        griffin.load((tmp_path / "a.gguf").rename(tmp_path / "c"), device="cpu"), expected
    )
    for arguments in ({"model": tmp_path, "gguf_file": "a.gguf"}, {"model": "a.gguf"}):
        with pytest.raises(griffin.Error, match=r"there is no file .*a\.gguf"):
            griffin.load(**arguments)


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_a_split_file(tmp_path, small_first_shard):
    tensors = write_llama(
        tmp_path / "m.gguf", split_max_tensors=8, small_first_shard=small_first_shard
    )
    first, second, *_ = sorted(tmp_path.iterdir())
    for path in (tmp_path, first, second):
        assert_logits(griffin.load(path, device="cpu"), llama_logits(NARROW, tensors, TOKENS))
    kept = second.read_bytes()
    second.unlink()
    with pytest.raises(griffin.Error, match=f"cannot open .*{second.name}"):
        griffin.load(first)
    second.write_bytes(kept)
    with pytest.raises(griffin.Error, match=r"must end in -00001-of-0000\d.gguf"):
        griffin.load(first.rename(tmp_path / "renamed.gguf"))
    with pytest.raises(griffin.Error, match="the first part of a split model is needed"):
        griffin.load(second)


def test_harmless_metadata_change_nothing(tmp_path):
    options = {"general.alignment": 256, "general.name": b"caf\xe9", "general.x": float("nan")}
    options |= {".expert_count": 0, ".rope.scaling.type": "none", "general.tags": ['"\n', "é"]}
    options |= {".vision.block_count": 27, ".mm.tokens_per_image": 256}
    tensors = write_llama(tmp_path / "m.gguf", options=options)
    assert_logits(griffin.load(tmp_path, device="cpu"), llama_logits(NARROW, tensors, TOKENS))


def floats(*shape, value=1):
    return "F32", np.full(shape, value, np.float32)


@pytest.mark.parametrize(
    ("options", "extra", "message"),
    [
        ({".expert_count": 8}, {}, "llama.expert_count is 8, but Griffin does not implement"),
        ({".attention.causal": False}, {}, "attention.causal is false"),
        ({".rope.dimension_count": 8}, {}, "rope.dimension_count is 8"),
        ({".attention.value_length": 8}, {}, "attention.value_length is 8"),
        ({".rope.scaling.type": "new"}, {}, "rope.scaling.type is 'new'"),
        ({".block_count": None}, {}, "llama.block_count is missing"),
        ({".attention.head_count": [4, 2]}, {}, "head_count is a list"),
        ({".attention.head_count_kv": 3}, {}, "must divide"),
        ({".rope.freq_base": float("inf")}, {}, "freq_base is 'inf', but must be a number"),
        (
            {".feed_forward_length": 64},
            {},
            r"has shape \[96, 64\], but the metadata imply \[64, 64",
        ),
        ({"general.type": "adapter"}, {}, "general.type is 'adapter'"),
        ({"general.x": [[1], [2]]}, {}, "a list of lists"),
        ({}, {"blk.1.ffn_up.weight": None}, "tensor blk.1.ffn_up.weight is missing"),
        ({}, {"blk.0.ffn_up.bias": floats(96)}, 'no use for 1 of its tensors, such as "blk.0.ffn'),
        ({}, {"rope_freqs.weight": floats(8, value=0)}, "holds 0, but must be positive"),
        (
            {},
            {"x": ("Q3_K", np.zeros((1, 110), np.uint8))},
            "has type Q3_K, but Griffin reads only",
        ),
        ({}, {"x": ("IQ4_NL", np.zeros((1, 18), np.uint8))}, "has type IQ4_NL"),
        (
            {},
            {"output.weight": ("Q8_0", np.full((101, 68), 0xFF, np.uint8))},
            r"m.gguf: tensor output.weight: .*scales holds -?nan",
        ),
    ],
)
def test_what_is_wrong_or_not_implemented_is_named(tmp_path, options, extra, message):
    write_llama(tmp_path / "m.gguf", options=options, extra=extra)
    with pytest.raises(griffin.Error, match=message):
        griffin.load(tmp_path, device="cpu")


def test_another_architecture_is_refused(tmp_path):
    with pytest.raises(griffin.Error, match=r"general.architecture is 'mamba'") as raised:
        griffin.load(write_gguf(tmp_path / "m.gguf", "mamba", {}, {}))
    assert raised.value.code == griffin.ErrorCode.UNSUPPORTED


def test_a_damaged_file_is_refused(tmp_path):
    path = tmp_path / "m.gguf"
    write_llama(path, endianess=gguf.GGUFEndian.BIG, kinds={"": "F32"})
    big_endian = path.read_bytes()
    write_llama(path)
    whole = path.read_bytes()
    entry = whole.index(b"output_norm.weight") + len(b"output_norm.weight")

    def patched(offset, layout, value):
        field = struct.pack(layout, value)
        return whole[:offset] + field + whole[offset + len(field) :]

    damaged = {
        "must be the folder that holds config.json, or start as GGUF": b"",
        "is a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
        "is big-endian": big_endian,
        "has version 1": patched(4, "<I", 1),
        "has 65537 tensors, which is over the limit": patched(8, "<Q", 65537),
        "keys, which is over the limit": patched(16, "<Q", 2**63),
        "is truncated or damaged": patched(24, "<Q", 2**64 - 1),
        "header wants": whole[:200],
        "is truncated: it has": whole[:-100],
        "5 dimensions": patched(entry, "<I", 5),
        "along an axis": patched(entry + 4, "<Q", 2**40),
        "has type 99": patched(entry + 12, "<I", 99),
        "a block of Q4_K has 256 values": patched(entry + 12, "<I", 12),
        "at byte 0 of the data": patched(entry + 16, "<Q", 0),
        "repeats the tensor": whole.replace(b"blk.1.", b"blk.0."),
    }
    for message, contents in damaged.items():
        path.write_bytes(contents)
        with pytest.raises(griffin.Error, match=re.escape(message)):
            griffin.load(path)
