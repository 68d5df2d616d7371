"""Against transformers where it is installed, and on the hub's models that GRIFFIN_MODELS names."""

import json
import os
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from tiny_models import (
    CONFIGS,
    CONTEXTS,
    LONG_LLAMA3,
    TOLERANCES,
    expected_logits,
    random_tokens,
    split_safetensors,
    write_model,
)
from tiny_peers import peer_logits

import griffin

NAMES = os.environ.get("GRIFFIN_MODELS", "").split()
PROMPT = "The dog is asleep by the door, so the children have to"


def peer_of(model):
    transformers = pytest.importorskip("transformers")
    peer = transformers.AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    return peer.requires_grad_(False)


@pytest.mark.parametrize("config", [*CONFIGS.values(), LONG_LLAMA3], ids=[*CONFIGS, "long llama3"])
def test_a_tiny_model_agrees_with_transformers(tmp_path, config, device):
    write_model(tmp_path, config)
    tokens = random_tokens(8300 if config is LONG_LLAMA3 else 70)
    peer = peer_of(tmp_path)
    expected = peer_logits(peer, tokens)
    peer.save_pretrained(tmp_path / "saved", max_shard_size="100KB")
    for folder, dtype in product([tmp_path, tmp_path / "saved"], TOLERANCES):
        model = griffin.load(folder, device=device, dtype=dtype, max_context=len(tokens))
        np.testing.assert_allclose(model.logits(tokens), expected, rtol=0, atol=TOLERANCES[dtype])


@pytest.mark.parametrize(("config", "context"), CONTEXTS.values(), ids=CONTEXTS)
def test_a_whole_context_agrees_with_transformers(tmp_path, config, context):
    write_model(tmp_path, config)
    tokens = random_tokens(context)
    actual = griffin.load(tmp_path, device="cpu").logits(tokens)
    expected = peer_logits(peer_of(tmp_path), tokens)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCES["float32"])


@pytest.mark.parametrize("name", NAMES)
def test_a_real_model_agrees_with_transformers(name, device):
    peer = peer_of(name)
    model = griffin.load(name, device=device, dtype="auto" if device == "cpu" else "float32")
    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(PROMPT, return_tensors="pt")
    expected = peer.generate(**inputs, max_new_tokens=50, do_sample=False)[0].tolist()
    prompt = model.encode(PROMPT)
    assert prompt + model.generate(prompt, 50) == expected
    assert PROMPT + model.generate(PROMPT, 50) == tokenizer.decode(expected, True)
    np.testing.assert_allclose(model.logits(expected), peer_logits(peer, expected), 0, 1e-3)
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": PROMPT}]
        chat = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)
        assert model.encode(PROMPT, chat=True) == chat["input_ids"]


def read_tensors(path):
    header, data = split_safetensors(memoryview(path.read_bytes()))
    tensors = {}
    for name, entry in header.items():
        if name != "__metadata__":
            raw = data[slice(*entry["data_offsets"])]
            if entry["dtype"] == "BF16":
                raw = np.frombuffer(raw, np.uint16).astype(np.uint32) << 16
            kind = np.float16 if entry["dtype"] == "F16" else np.float32
            tensors[name] = np.frombuffer(raw, kind).reshape(entry["shape"])
    return tensors


@pytest.mark.parametrize("name", NAMES)
def test_a_real_model_agrees_with_numpy(name, device):
    from huggingface_hub import hf_hub_download

    model = griffin.load(name, device=device, dtype="auto" if device == "cpu" else "float32")
    prompt = model.encode(PROMPT)
    tokens = prompt + model.generate(prompt, 50)
    assert len(tokens) == len(prompt) + 50

    config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
    tensors = read_tensors(Path(hf_hub_download(name, "model.safetensors")))
    expected = expected_logits(config, tensors, tokens)
    np.testing.assert_allclose(model.logits(tokens), expected, rtol=0, atol=1e-3)
    assert tokens[len(prompt) :] == expected[len(prompt) - 1 : -1].argmax(1).tolist()
