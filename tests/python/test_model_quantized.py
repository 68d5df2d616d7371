"""Quantising while loading, and checkpoints of AWQ, GPTQ, compressed-tensors and FP8."""

import importlib
import importlib.util
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from test_model_families import BASE
from tiny_models import (
    GPT2,
    LLAMA,
    expected_logits,
    random_tensors,
    random_tokens,
    tolerance_of,
    write_model,
)
from tiny_peers import write_peer

import griffin

# A group of 64 leaves the last of a row of `down_proj` short.
CONFIG = BASE | {"intermediate_size": 96, "attention_bias": True}
TOKENS = random_tokens(40)


def assert_tensors(folder, device, config, tensors, schemes):
    expected = expected_logits(config, tensors, TOKENS)
    assert expected.std() > 0.5
    for dtype in ("float32", *(["float16", "bfloat16"] if device == "cuda" else [])):
        model = griffin.load(folder, device=device, dtype=dtype)
        assert model.quantization == schemes
        tolerance = tolerance_of(model)
        np.testing.assert_allclose(model.logits(TOKENS), expected, rtol=0, atol=tolerance)
        added = model.generate(TOKENS[:5], 8)
        rows = expected_logits(config, tensors, TOKENS[:5] + added)[4:-1]
        assert (rows.max(1) - rows[range(8), added]).max() <= 2 * tolerance


def rounded(values, scheme):
    packed = griffin.nn.PackedWeight(np.ascontiguousarray(values), quantize=scheme)
    return packed.dequantize(np.empty(values.shape, np.float32))


@pytest.mark.parametrize("config", [LLAMA, GPT2], ids=["llama", "gpt2"])
@pytest.mark.parametrize("scheme", ["int8", "int4", "fp8"])
def test_quantize_rounds_each_matrix_as_packed_weight_does(tmp_path, device, config, scheme):
    tensors = write_model(tmp_path, config)
    head = "lm_head.weight" if config is LLAMA else "transformer.wte.weight"
    head_scheme = "int8" if scheme == "int4" else scheme
    for name, values in tensors.items():
        if ".c_" in name and values.ndim == 2:
            tensors[name] = rounded(values.T, scheme).T
        elif values.ndim == 2 and "wpe" not in name:
            tensors[name] = rounded(values, head_scheme if name == head else scheme)
    schemes = tuple(sorted({scheme, head_scheme}))
    expected = expected_logits(config, tensors, TOKENS)
    for dtype in ("float32", "bfloat16"):  # Float16 weights would get scales of another type.
        model = griffin.load(tmp_path, device=device, dtype=dtype, quantize=scheme)
        assert model.quantization == schemes
        np.testing.assert_allclose(model.logits(TOKENS), expected, rtol=0, atol=tolerance_of(model))
    assert griffin.load(tmp_path, device=device).quantization == ()


def test_weight_bytes_count_codes_and_scales(tmp_path, device):
    tensors = write_model(tmp_path, LLAMA | {"vocab_size": 128, "intermediate_size": 128})
    vectors = sum(values.nbytes for values in tensors.values() if values.ndim == 1)
    head = tensors.pop("lm_head.weight").size
    rest = sum(values.size for values in tensors.values() if values.ndim == 2)
    for scheme, bits in (("int8", 8.5), ("int4", 4.5)):
        model = griffin.load(tmp_path, device=device, quantize=scheme)
        assert model.weight_bytes == vectors + (head * 8.5 + rest * bits) / 8


def test_an_encoder_can_be_quantised(tmp_path, device):
    write_peer(tmp_path, LLAMA | {"model_type": "bert"}, "AutoModel")
    with pytest.warns(UserWarning, match="no modules.json"):
        plain, small = (
            griffin.load(tmp_path, device=device, quantize=scheme).embed([TOKENS])
            for scheme in (None, "int8")
        )
    assert 0 < np.abs(plain - small).max() < 0.03 * plain.std()


def test_what_cannot_be_quantised_is_named(tmp_path):
    tensors = random_tensors(LLAMA)
    tensors["model.layers.1.mlp.up_proj.weight"][3, 40] = np.inf
    write_model(tmp_path, LLAMA, tensors)
    for options, message in (
        ({"quantize": "int8"}, r"tensor model.layers.1.mlp.up_proj.weight: .* infinity .* row 3"),
        ({"quantize": "q4_k"}, "quantize is 'q4_k', but must be"),
        ({"quantize": "int8", "fp8_activations": True}, "needs quantize='fp8'"),
    ):
        with pytest.raises(griffin.Error, match=message):
            griffin.load(tmp_path, device="cpu", **options)


def random_layer(shape, bits, group, random, symmetric=False, shuffled=False):
    """Codes, zero points, scales, each column's group, and the values that they stand for."""
    groups = np.arange(shape[1]) // (group if group > 0 else shape[1])
    if shuffled:  # The projections of one input have the same order, as a rule.
        groups = (random if shuffled == "apart" else np.random.default_rng(0)).permutation(groups)
    size = (shape[0], groups.max() + 1)
    codes = random.integers(0, 2**bits, shape)
    zeros = np.full(size, 2**bits // 2) if symmetric else random.integers(0, 2**bits, size)
    # With three bits, a scale times a code is a float16, so that the formats' tools round nothing.
    scales = (random.integers(4, 8, size) * 2.0 ** -(bits + 4)).astype(np.float16)
    values = (codes - zeros[:, groups]) * scales[:, groups].astype(np.float32)
    return SimpleNamespace(
        codes=codes, zeros=zeros, scales=scales, groups=groups, values=values.astype(np.float32)
    )


def words(codes, bits, order=None):
    """Packs along the last axis."""
    per_word = 32 // bits
    fields = codes.reshape(len(codes), -1, per_word)[..., order or slice(None)]
    return (fields << bits * np.arange(per_word)).sum(-1).astype(np.uint32).view(np.int32)


def pack_awq(layer):
    order = [0, 2, 4, 6, 1, 3, 5, 7]
    packed = {"qweight": words(layer.codes.T, 4, order), "qzeros": words(layer.zeros.T, 4, order)}
    return packed | {"scales": layer.scales.T}


def pack_gptq(layer, bits, less=1):
    return {
        "qweight": words(layer.codes, bits).T,
        "qzeros": words(layer.zeros.T - less, bits),
        "scales": layer.scales.T,
        "g_idx": layer.groups.astype(np.int32),
    }


def write_quantized(folder, settings, quantize, config=CONFIG):
    """`quantize` gives a layer's tensors and its values, or None. Returns all the values."""
    tensors = random_tensors(config)
    stored = dict(tensors)
    for name, values in tensors.items():
        transposed = ".c_" in name
        if values.ndim != 2 or not (transposed or "_proj" in name or "lm_head" in name):
            continue
        if result := quantize(name, (values.T if transposed else values).shape):
            del stored[name]
            stored |= {name.removesuffix("weight") + key: part for key, part in result[0].items()}
            tensors[name] = result[1].T if transposed else result[1]
    write_model(folder, config | {"quantization_config": settings}, stored)
    return tensors


def write_gptq(folder, bits=4, group=32, config=CONFIG, settings=None, **kind):
    settings = {"quant_method": "gptq", "bits": bits, "group_size": group} | (settings or {})

    def quantize(name, shape):
        if "lm_head" in name:
            return None
        layer = random_layer(shape, bits, group, np.random.default_rng(list(name.encode())), **kind)
        return pack_gptq(layer, bits, int("gptq_v2" not in settings.values())), layer.values

    return write_quantized(folder, settings, quantize, config)


GPTQ = {
    "4 bits": {},
    "8 bits": {"bits": 8, "group": 64},
    "symmetric": {"symmetric": True, "group": -1},
    "version 2": {"settings": {"checkpoint_format": "gptq_v2"}},
    "act-order": {"shuffled": True, "settings": {"desc_act": True}},
    "act-order, short group": {"shuffled": "apart", "group": 64, "bits": 8},
    "gpt2": {"config": GPT2},
}


@pytest.mark.parametrize("options", GPTQ.values(), ids=GPTQ)
def test_gptq_keeps_its_values(tmp_path, device, options):
    tensors = write_gptq(tmp_path, **options)
    schemes = (f"int{options.get('bits', 4)}",)
    assert_tensors(tmp_path, device, options.get("config", CONFIG), tensors, schemes)


def test_awq_keeps_its_values(tmp_path, device):
    random = np.random.default_rng(1)

    def quantize(name, shape):
        if "lm_head" in name or "1.self_attn.k_proj" in name:
            return None
        layer = random_layer(shape, 4, 32, random)
        return pack_awq(layer), layer.values

    settings = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "GEMM"}
    tensors = write_quantized(tmp_path, settings, quantize)
    assert_tensors(tmp_path, device, CONFIG, tensors, ("int4",))
    with pytest.raises(griffin.Error, match="q_proj is quantised already"):
        griffin.load(tmp_path, quantize="int8")


@pytest.mark.parametrize("block", [None, [16, 32]])
def test_fp8_keeps_its_values(tmp_path, device, block):
    random = np.random.default_rng(1)

    def quantize(_, shape):
        codes = random.normal(0, 90, shape).clip(-448, 448).astype(float8_e4m3fn)
        sides = block or shape
        scales = random.uniform(1e-3, 2e-3, -(np.array(shape) // np.negative(sides)))
        scales = scales.astype(bfloat16).astype(np.float32)
        spread = np.kron(scales, np.ones(sides))[: shape[0], : shape[1]]
        named = {"weight_scale_inv": scales} if block else {"weight_scale": scales.reshape(())}
        return {"weight": codes, "input_scale": scales.flat[:1]} | named, codes.astype(
            float
        ) * spread

    settings = {"quant_method": "fp8", "weight_block_size": block}
    tensors = write_quantized(tmp_path, settings, quantize)
    assert_tensors(tmp_path, device, CONFIG, tensors, ("fp8",))


@pytest.fixture
def tool(monkeypatch):
    """Imports one module of a package without running the packages above it, which need much."""
    monkeypatch.syspath_prepend(f"{sys.prefix}/packers")  # From `scripts/python.sh peers`.

    def load(name):
        top, *rest = name.split(".")
        if (found := importlib.util.find_spec(top)) is None:
            pytest.skip(f"{top} is not installed")
        for depth in range(len(rest)):
            path = "/".join([found.submodule_search_locations[0], *rest[:depth]])
            package = SimpleNamespace(__path__=[path], __spec__=found)
            monkeypatch.setitem(sys.modules, ".".join([top, *rest[:depth]]), package)
        return importlib.import_module(name)

    return load


def as_linear(torch, layer):
    linear = torch.nn.Linear(*layer.values.shape[::-1], bias=False)
    linear.weight.data = torch.tensor(layer.values)
    return linear


def assert_same_tensors(module, ours):
    assert module.state_dict().keys() == ours.keys()
    for name, values in module.state_dict().items():
        np.testing.assert_array_equal(values, ours[name], name)


def test_these_tests_pack_and_expand_as_autoawq_does(tool, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setitem(
        sys.modules, "awq.utils.utils", SimpleNamespace(get_best_device=lambda: "cpu")
    )
    monkeypatch.setitem(sys.modules, "awq.modules.triton.gemm", None)
    gemm = tool("awq.modules.linear.gemm")
    layer = random_layer((32, 96), 4, 32, np.random.default_rng(1))
    scales, zeros = (torch.tensor(x.T).float() for x in (layer.scales, layer.zeros))
    module = gemm.WQLinear_GEMM.from_linear(as_linear(torch, layer), 4, 32, False, scales, zeros)
    assert_same_tensors(module, pack_awq(layer))
    expanded = gemm.dequantize_gemm(module.qweight, module.qzeros, module.scales, 4, 32)
    np.testing.assert_array_equal(expanded.T, layer.values)


@pytest.mark.parametrize("bits", [4, 8])
def test_these_tests_pack_and_expand_as_autogptq_does(tool, bits):
    torch = pytest.importorskip("torch")
    pytest.importorskip("transformers.pytorch_utils")
    layers = tool("auto_gptq.nn_modules.qlinear.qlinear_cuda")
    layer = random_layer((32, 96), bits, 64, np.random.default_rng(1), shuffled=True)
    layer.values -= (layer.scales * (layer.zeros == 0))[:, layer.groups]
    layer.zeros = layer.zeros.clip(1)  # It cannot store a zero point of 0.
    module = layers.QuantLinear(bits, 64, 96, 32, bias=False)
    scales, zeros = (torch.tensor(x).float() for x in (layer.scales, layer.zeros))
    module.pack(as_linear(torch, layer), scales, zeros, torch.tensor(layer.groups).int())
    assert_same_tensors(module, pack_gptq(layer, bits))
    np.testing.assert_array_equal(module(torch.eye(96)).T, layer.values)


GROUPS = {"strategy": "group", "group_size": 32}
TOKEN_ACTIVATIONS = {"num_bits": 8, "strategy": "token", "dynamic": True}
FP8 = {"num_bits": 8, "type": "float"}
COMPRESSED = {
    "W4A16": ([{"weights": GROUPS | {"num_bits": 4}}], ("int4",)),
    "W4A16_ASYM": ([{"weights": GROUPS | {"num_bits": 4, "symmetric": False}}], ("int4",)),
    "W8A16": ([{"weights": {"strategy": "channel", "symmetric": False}}], ("int8",)),
    "W8A8": (
        [{"weights": {"strategy": "tensor"}, "input_activations": TOKEN_ACTIVATIONS}],
        ("int8",),
    ),
    "W4A8": (
        [
            {"weights": GROUPS | {"num_bits": 4, "symmetric": False}}
            | {"input_activations": TOKEN_ACTIVATIONS, "format": "int-quantized"}
        ],
        ("int4",),
    ),
    "FP8": ([{"weights": FP8 | {"strategy": "channel"}}], ("fp8",)),
    "FP8_BLOCK": (
        [{"weights": FP8 | {"strategy": "block", "block_structure": [32, 32]}}],
        ("fp8",),
    ),
    "mixed": (
        [
            {"weights": GROUPS | {"num_bits": 4}, "targets": ["re:.*(q|k|gate)_proj"]},
            {"weights": {"strategy": "channel"}, "targets": ["re:.*(v|o)_proj"]},
            {"weights": FP8 | {"strategy": "tensor"}, "targets": ["re:.*down_proj"]},
        ],
        ("int4", "int8", "fp8"),
    ),
}


@pytest.mark.parametrize(("groups", "schemes"), COMPRESSED.values(), ids=COMPRESSED)
def test_compressed_tensors_keep_their_values(tmp_path, device, capfd, groups, schemes):
    package = pytest.importorskip("compressed_tensors")
    import torch
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config

    peer = write_peer(tmp_path, CONFIG, "AutoModelForCausalLM")
    named = {f"group_{i}": {"targets": ["Linear"]} | group for i, group in enumerate(groups)}
    apply_quantization_config(peer, QuantizationConfig(config_groups=named, ignore=["lm_head"]))
    for module in peer.modules():
        if scheme := getattr(module, "quantization_scheme", None):
            steps = 448 if scheme.weights.type == "float" else 2**scheme.weights.num_bits / 2
            module.weight_scale.data.uniform_(0.2 / steps, 0.3 / steps)
            if not scheme.weights.symmetric:
                module.weight_zero_point.data = torch.randint_like(module.weight_zero_point, -3, 4)
    compressor = package.ModelCompressor.from_pretrained_model(peer)
    compressor.compress_model(peer)
    peer.save_pretrained(tmp_path)
    compressor.update_config(tmp_path)
    compressor.decompress_model(peer)
    weights = {
        name: values.numpy()
        for name, values in peer.state_dict().items()
        if name.endswith(("weight", "bias"))
    }
    assert_tensors(tmp_path, device, CONFIG, weights, schemes)
    assert "warning" not in capfd.readouterr().err


def compressed(format_name="pack-quantized", **weights):
    group = {"weights": GROUPS | {"num_bits": 4} | weights}
    return {
        "quant_method": "compressed-tensors",
        "format": format_name,
        "config_groups": {"g": group},
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quant_method": "bitsandbytes"}, "'bitsandbytes', but Griffin implements only awq, "),
        ({"quant_method": "awq", "version": "gemv"}, "version is 'gemv'"),
        ({"quant_method": "awq", "zero_point": False}, "zero_point is false"),
        ({"quant_method": "gptq", "bits": 3}, "bits is 3, but Griffin implements only 4 and 8"),
        ({"quant_method": "gptq", "bits": 4, "group_size": 96}, "group_size is 96"),
        ({"quant_method": "gptq", "bits": 4, "checkpoint_format": "marlin"}, "is 'marlin'"),
        ({"quant_method": "gptq", "bits": 4, "dynamic": {"+:x": {"bits": 8}}}, r"dynamic.\+:x is"),
        ({"quant_method": "fp8", "fmt": "e5m2"}, "fmt is 'e5m2'"),
        (compressed("nvfp4-pack-quantized"), "format is 'nvfp4-pack-quantized'"),
        (compressed(type="float"), "num_bits is 4"),
        (compressed(strategy="tensor_group"), "strategy is 'tensor_group'"),
        (compressed() | {"transform_config": {"config_groups": {}}}, "transform_config is an"),
        (
            compressed() | {"sparsity_config": {"format": "sparse-24-bitmask"}},
            "'sparse-24-bitmask'",
        ),
    ],
)
def test_another_scheme_is_refused_by_name_without_its_weights(tmp_path, settings, message):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA | {"quantization_config": settings}))
    with pytest.raises(griffin.Error, match=message) as raised:
        griffin.load(tmp_path)
    assert raised.value.code == griffin.ErrorCode.UNSUPPORTED


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (None, "q_proj is quantised, but config.json has no quantization_config"),
        ({"quant_method": "gptq", "bits": 8, "group_size": 32}, r"qweight has shape \[8, 64\]"),
        ({"quant_method": "gptq", "bits": 4, "group_size": 64}, r"qzeros has shape \[2, 8\]"),
        (compressed(), r"q_proj.weight is missing"),
    ],
)
def test_tensors_that_do_not_fit_the_config(tmp_path, settings, message):
    write_gptq(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"quantization_config": settings}))
    with pytest.raises(griffin.Error, match=message):
        griffin.load(tmp_path)
