"""Files of llama.cpp's own making. GRIFFIN_LLAMA_CPP names a checkout of its sources."""

import importlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

SOURCES = Path(os.environ.get("GRIFFIN_LLAMA_CPP", ""))
if not SOURCES.name:
    pytest.skip("GRIFFIN_LLAMA_CPP is not set", allow_module_level=True)

from test_model_gguf import CONVERTED, TOKENS, assert_logits, gguf  # noqa: E402
from tiny_peers import peer_logits, write_peer  # noqa: E402

import griffin  # noqa: E402
from griffin._gguf import GgufText  # noqa: E402


@pytest.mark.parametrize("fuse_qkv", [False, True])
@pytest.mark.parametrize("name", CONVERTED)
def test_a_converted_family_agrees_with_transformers(tmp_path, monkeypatch, name, fuse_qkv):
    monkeypatch.syspath_prepend(SOURCES)
    config = CONVERTED[name][1]
    peer = write_peer(tmp_path, config, "AutoModelForCausalLM")
    words = {"model": {"vocab": list(range(config["vocab_size"]))}, "added_tokens": []}
    (tmp_path / "tokenizer.json").write_text(json.dumps(words))  # Gemma's are counted.
    converter = importlib.import_module("conversion").get_model_class(type(peer).__name__)
    monkeypatch.setattr(converter, "set_vocab", lambda _: None)
    converter(tmp_path, gguf.LlamaFileType.ALL_F32, tmp_path / "m.gguf", fuse_qkv=fuse_qkv).write()
    model = griffin.load(tmp_path / "m.gguf", device="cpu")
    assert_logits(model, peer_logits(peer, TOKENS))
    assert model.max_context == griffin.load(tmp_path, device="cpu").max_context


@pytest.mark.parametrize("name", ["gpt-2", "llama-bpe", "llama-spm", "phi-3", "qwen2"])
def test_a_real_vocabulary_splits_as_its_own_tokenizer_does(name):
    path = SOURCES / f"models/ggml-vocab-{name}.gguf"
    tokenizer = GgufText(path).tokenizer()
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = Path(f"{path}.out").read_text().splitlines()
    assert len(texts) > 40
    for text, line in zip(texts, lines, strict=True):
        ids = tokenizer.encode(text, add_special_tokens=False).ids
        np.testing.assert_array_equal(ids, list(map(int, line.split())), repr(text))
        assert tokenizer.decode(ids) == text
