"""Each damaged folder and each wrong call gets an error that names the cause."""

import json
import os
import re
import struct

import numpy as np
import pytest
from tiny_models import (
    CONFIGS,
    GPT2,
    LLAMA,
    LLAMA3_ROPE,
    join_safetensors,
    random_tensors,
    split_safetensors,
    write_model,
)

import griffin

NORM = "model.norm.weight"


def refuses(folder, message, **options):
    with pytest.raises(griffin.Error, match=re.escape(message)):
        griffin.load(folder, **({"device": "cpu"} | options))


@pytest.fixture
def weights(tmp_path):
    write_model(tmp_path, LLAMA)
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("length", [0, 7, 100, 5000, -1])
def test_a_truncated_file(weights, length):
    weights.write_bytes(weights.read_bytes()[:length])
    refuses(weights.parent, "is truncated")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (struct.pack("<Q", 100_000_001), "header of 100000001 bytes, which is over the limit"),
        (b"\xff" * 8, "over the limit of 100 MB"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (struct.pack("<Q", 3) + b'{"\xff', "is not valid JSON"),
        (struct.pack("<Q", 999) + b"[" * 999, "nests over 64 deep"),
        (join_safetensors([], b""), "is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_header(weights, contents, message):
    weights.write_bytes(contents)
    refuses(weights.parent, message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data_offsets": [0, 2**40]}, "the offsets are outside it"),
        ({"data_offsets": [-256, 0]}, f"{NORM}.data_offsets[0] is -256"),
        ({"data_offsets": [256, 0]}, f"{NORM}.data_offsets[1] is 0"),
        ({"data_offsets": [0, 2**64 - 1]}, f"{NORM}.data_offsets[1] is 1.8"),
        ({"data_offsets": [0]}, "must hold a start and an end"),
        ({"data_offsets": [0, 256]}, "offsets overlap"),
        ({"shape": [2**62 + 16, 4]}, "256 bytes do not fit the tensor's type and shape"),
        ({"shape": [8, 8]}, f"{NORM} has shape [8, 8], but config.json implies [64]"),
        ({"shape": None}, f"{NORM}.shape is null"),
        ({"dtype": "I32"}, f"{NORM} has type I32"),
    ],
)
def test_a_damaged_entry(weights, change, message):
    header, data = split_safetensors(weights.read_bytes())
    header[NORM] |= change
    weights.write_bytes(join_safetensors(header, data))
    refuses(weights.parent, message)


@pytest.mark.parametrize("config", [GPT2, CONFIGS["llama biased"]], ids=["gpt2", "llama"])
def test_each_tensor_missing_or_misshapen(tmp_path, config):
    tensors = random_tensors(config)
    for name, values in tensors.items():
        write_model(tmp_path, config, {key: x for key, x in tensors.items() if key != name})
        refuses(tmp_path, f"tensor {name} is missing")
        write_model(tmp_path, config, tensors | {name: values[1:]})
        refuses(tmp_path, f"tensor {name} has shape {list(values[1:].shape)}")


@pytest.mark.parametrize(
    ("base", "change", "message"),
    [
        (LLAMA, {"model_type": "gemma"}, "model_type is 'gemma'"),
        (LLAMA, {"model_type": None}, "model_type is null"),
        (LLAMA, {"architectures": ["LlamaForQuestionAnswering"]}, "LlamaForQuestionAnswering"),
        (LLAMA, {"hidden_act": "relu"}, "hidden_act is 'relu'"),
        (LLAMA, {"mlp_bias": True}, "mlp_bias is true"),
        (LLAMA, {"per_layer_config": {"0": {"rms_norm_eps": 0.5}}}, "per_layer_config is an obj"),
        (LLAMA, {"is_causal": False}, "is_causal is false"),
        (LLAMA, {"quantization_config": {"bits": 4}}, "quant_method is missing"),
        (LLAMA, {"layer_types": ["sliding_attention"]}, "layer_types[0] is 'sliding_attention'"),
        (LLAMA, {"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        (LLAMA, {"rope_interleaved": True}, "rope_interleaved is true"),
        (LLAMA, {"rope_scaling": {"type": "dynamic"}}, "rope_scaling.type is 'dynamic'"),
        (LLAMA, {"rope_parameters": {"rope_type": "longrope"}}, "rope_type is 'longrope'"),
        (LLAMA, {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling.factor is missing"),
        (LLAMA, {"rope_scaling": LLAMA3_ROPE | {"mscale": 2}}, "rope_scaling.mscale is 2"),
        (LLAMA, {"transformers_weights": "b.safetensors"}, "transformers_weights is 'b."),
        (LLAMA, {"rope_theta": None}, "rope_theta is null, but must be a number"),
        (LLAMA, {"hidden_size": 64.0}, "hidden_size is 64.0, but must be an integer"),
        (LLAMA, {"rope_theta": -1}, "theta is -1"),
        (LLAMA, {"num_key_value_heads": 3}, "num_key_value_heads is 3, but must divide"),
        (LLAMA, {"num_attention_heads": 0}, "num_attention_heads is 0"),
        (LLAMA, {"head_dim": 512}, "a head has size 512"),
        (LLAMA, {"hidden_size": "64"}, "hidden_size is '64', but must be an integer"),
        (LLAMA, {"num_hidden_layers": 4096}, "model.layers.2.input_layernorm.weight is missing"),
        (LLAMA, {"num_hidden_layers": 2**24}, "num_hidden_layers is 16777216"),
        (GPT2, {"activation_function": "relu"}, "activation_function is 'relu'"),
        (GPT2, {"add_cross_attention": True}, "add_cross_attention is true"),
        (GPT2, {"pruned_heads": {"0": [1]}}, "pruned_heads is an object"),
        (GPT2, {"n_head": 5}, "n_head is 5, but must divide"),
    ],
)
def test_a_config_that_is_wrong_or_not_implemented(tmp_path, base, change, message):
    write_model(tmp_path, base | change, random_tensors(base))
    refuses(tmp_path, message)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("../model-1.safetensors", "must name a safetensors file in the same folder"),
        ("/model-1.safetensors", "must name a safetensors file in the same folder"),
        ("a\0.safetensors", "must name a safetensors file in the same folder"),
        ("model-0.safetensors", "that file has no such tensor"),
        ("model-9.safetensors", "model-9.safetensors: No such file"),
    ],
)
def test_a_wrong_index(tmp_path, place, message):
    write_model(tmp_path, LLAMA, shards=2)
    path = tmp_path / "model.safetensors.index.json"
    index = json.loads(path.read_text())
    index["weight_map"][NORM] = place
    path.write_text(json.dumps(index))
    refuses(tmp_path, message)


def test_links_may_lead_out_of_the_folder(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    write_model(blobs, LLAMA, shards=2)
    for file in blobs.iterdir():
        (snapshot / file.name).symlink_to(file)
    assert griffin.load(snapshot).generate([1], 5) == griffin.load(blobs).generate([1], 5)


def test_what_is_not_a_models_folder(weights):
    folder = weights.parent
    refuses(weights, "is a file, but must be the folder")
    refuses(folder / "absent", "there is no folder")
    refuses("~no-such-user/model", "there is no folder")
    weights.unlink()
    refuses(folder, "has neither model.safetensors nor model.safetensors.index.json")
    os.mkfifo(weights)
    refuses(folder, "is not a regular file")
    (folder / "config.json").unlink()
    refuses(folder, "config.json: No such file")


def test_wrong_options(tmp_path):
    write_model(tmp_path, LLAMA | {"sliding_window": 80})
    refuses(tmp_path, "max_context is 81, but the model's sliding_window is 80", max_context=81)
    refuses(tmp_path, "max_context is 0", max_context=0)
    refuses(tmp_path, "but max_cache_tokens is 5", max_context=6, max_cache_tokens=5)
    refuses(tmp_path, "cache_share is 80", cache_share=80)
    refuses(tmp_path, "max_batch is 0", max_batch=0)
    refuses(tmp_path, "dtype is 'int8'", dtype="int8")
    refuses(tmp_path, "tpu", device="tpu")


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([1, 101], {}, "token 101 at index 1 is outside the vocabulary of 101"),
        ([-1], {}, "token -1 at index 0"),
        ([2**70], {}, f"token {2**70} at index 0"),
        ([1] * 97, {}, "the prompt has 97 tokens, but max_context is 96"),
        ("text", {}, "has no tokenizer.json"),
        ([], {"seed": 1}, "the prompt has no tokens"),
        ([1], {"max_new_tokens": -1}, "max_new_tokens is -1"),
        ([1], {"temperature": float("nan")}, "temperature is nan"),
        ([1], {"top_p": 0}, "top_p is 0"),
        ([1], {"top_k": -1}, "top_k is -1"),
        ([1], {"min_p": 1.5}, "min_p is 1.5"),
        ([1], {"repetition_penalty": 0}, "repetition_penalty is 0"),
        ([1], {"chat": True}, "chat needs a prompt that is text"),
    ],
)
def test_a_wrong_call(weights, prompt, options, message):
    model = griffin.load(weights.parent)
    for call in [model.generate] if options else [model.generate, model.logits]:
        with pytest.raises(griffin.Error, match=re.escape(message)):
            call(prompt, **options)


@pytest.mark.parametrize(
    "tokens", [[1.0], [[1, 2]], np.ones((1, 2), int), [True], b"ab", bytearray(2), 3]
)
def test_tokens_of_the_wrong_type(weights, tokens):
    with pytest.raises(TypeError, match="logits: "):
        griffin.load(weights.parent).logits(tokens)


def test_text_of_the_wrong_type(weights):
    with pytest.raises(TypeError, match="text is of type list, but must be a str"):
        griffin.load(weights.parent).encode(["a"])
