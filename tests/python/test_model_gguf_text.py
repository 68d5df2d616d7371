"""The tokenizer that is built from a GGUF file, held to the one that the file was made from."""

import json
import subprocess
import sys

import pytest
from tiny_gguf import NARROW, write_llama
from tiny_models import LLAMA, write_model
from tiny_tokenizers import STYLES, gpt2_style, llama2_style, mistral_style

import griffin

TEXTS = ["Hi Hi", " Hi  there\n\n", "日本語 😀", "<s>Hi</s> Hi<|im_end|>", "it's 1234 <b>Hi"]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
)


def write_text_gguf(folder, make_tokenizer=gpt2_style, options=None):
    tokenizer = make_tokenizer()
    size = tokenizer.get_vocab_size()
    tokenizer.add_special_tokens(["<s>", "</s>", "<|im_end|>"])
    tokenizer.add_tokens(["<b>"] if make_tokenizer is gpt2_style else [])
    tokens = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    vocabulary = {
        "tokens": tokens,
        "token_type": [6 if token.startswith("<0x") else 1 for token in tokens[:size]]
        + [4 if token == "<b>" else 3 for token in tokens[size:]],
        "bos_token_id": size,
        "eos_token_id": size + 1,
        "add_bos_token": True,
    }
    if make_tokenizer is gpt2_style:
        merges = json.loads(tokenizer.to_str())["model"]["merges"]
        vocabulary |= {"model": "gpt2", "pre": "gpt-2", "merges": [" ".join(m) for m in merges]}
    else:
        vocabulary |= {"model": "llama", "scores": [-float(i) for i in range(len(tokens))]}
    if make_tokenizer is mistral_style:
        vocabulary["metaspace.prepend_scheme"] = "first"
    keys = {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}
    keys |= {"tokenizer.chat_template": TEMPLATE} | (options or {})
    write_llama(folder / "m.gguf", NARROW | {"vocab_size": len(tokens)}, options=keys)
    return tokenizer


@pytest.mark.parametrize("style", STYLES)
def test_text_goes_through_the_files_vocabulary(tmp_path, style):
    original = write_text_gguf(tmp_path, style)
    model = griffin.load(tmp_path, device="cpu")
    start, end, turn = map(original.token_to_id, ("<s>", "</s>", "<|im_end|>"))
    for text in TEXTS:
        ids = original.encode(text).ids
        assert model.encode(text) == [start, *ids]
        assert model.decode(ids) == original.decode(ids)
    assert model.end_tokens == (end, turn)
    assert model.encode_chat("Hi") == original.encode("<s>user: Hi<|im_end|>").ids
    assert model.encode_chat("a<|im_end|>b").count(turn) == 1
    pieces = []
    assert model.chat("Hi", 20, on_text=pieces.append) == "".join(pieces) != ""


@pytest.mark.parametrize("style", [gpt2_style, llama2_style])
def test_markers_are_told_from_text_where_the_file_confuses_them(tmp_path, style):
    options = {"tokenizer.ggml.token_type": None, "tokenizer.ggml.padding_token_id": 0}
    original = write_text_gguf(tmp_path, style, options)
    model = griffin.load(tmp_path, device="cpu")
    text = f"Hi{original.decode([0])}"
    ids = original.encode(f"<s>user: {text}<|im_end|>").ids
    assert model.encode_chat(text) == ids
    assert model.decode(ids) == f"user: {text}"


@pytest.mark.parametrize("adds", [True, False])
def test_a_chat_gets_the_start_token_that_its_template_lacks(tmp_path, adds):
    options = {"tokenizer.chat_template": TEMPLATE.removeprefix("{{ bos_token }}")}
    original = write_text_gguf(tmp_path, options=options | {"tokenizer.ggml.add_bos_token": adds})
    wanted = original.encode("<s>" * adds + "user: Hi<|im_end|>").ids
    assert griffin.load(tmp_path, device="cpu").encode_chat("Hi") == wanted


def test_the_name_of_a_template_is_refused(tmp_path):
    write_text_gguf(tmp_path, options={"tokenizer.chat_template": "mistral-v7"})
    model = griffin.load(tmp_path, device="cpu")
    assert model.encode("Hi")
    with pytest.raises(griffin.Error, match=r"'mistral-v7', which is a name .*tokenizer=NAME"):
        model.chat("Hi")


def test_a_prefix_space_does_not_go_before_every_word(tmp_path):
    options = {"tokenizer.ggml.pre": "llama-bpe", "tokenizer.ggml.add_space_prefix": True}
    write_text_gguf(tmp_path, options=options)
    model = griffin.load(tmp_path, device="cpu")
    assert model.decode(model.encode("it's 1234.")) == "it's 1234."


def test_ids_that_are_absent_or_none(tmp_path):
    keys = {"model": "llama", "tokens": ["<unk>", "<s>", "</s>", "▁", "a"]}
    keys |= {"eot_token_id": -1, "padding_token_id": -1}
    options = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    write_llama(tmp_path / "m.gguf", options=options)
    model = griffin.load(tmp_path, device="cpu")
    assert (model.encode("ab"), model.end_tokens) == ([1, 3, 4, 0], (2,))


def test_chat_samples_as_the_file_says(tmp_path):
    write_text_gguf(tmp_path, options={"general.sampling.temp": 2.0, "general.sampling.top_k": 9})
    model = griffin.load(tmp_path, device="cpu")
    wanted = model.generate("Hi", 20, chat=True, temperature=2, top_k=9, seed=1)
    assert model.chat("Hi", 20, seed=1) == wanted != model.chat("Hi", 20, temperature=0)


@pytest.mark.parametrize(("key", "value"), [("pre", "new"), ("pre", None), ("model", "rwkv")])
def test_a_vocabulary_that_is_not_known_needs_a_named_tokenizer(tmp_path, key, value):
    original = write_text_gguf(tmp_path, options={f"tokenizer.ggml.{key}": value})
    model = griffin.load(tmp_path, device="cpu")
    assert model.generate([1], 2)
    with pytest.raises(griffin.Error, match=rf"tokenizer.ggml.{key} is .*tokenizer=NAME") as raised:
        model.encode("Hi")
    assert raised.value.code == griffin.ErrorCode.UNSUPPORTED

    (folder := tmp_path / "text").mkdir()
    with pytest.raises(griffin.Error, match=r"must be a folder with a tokenizer\.json"):
        griffin.load(tmp_path, tokenizer=folder)
    original.save(str(folder / "tokenizer.json"))
    model = griffin.load(tmp_path, tokenizer=folder, device="cpu")
    assert model.encode_chat("Hi")[-1] == original.token_to_id("<|im_end|>")
    (folder / "chat_template.jinja").write_text("Hi Hi")
    model = griffin.load(tmp_path, tokenizer=folder, device="cpu")
    assert model.encode_chat("a") == model.encode("Hi Hi") == original.encode("Hi Hi").ids
    write_model(folder, LLAMA)
    with pytest.raises(griffin.Error, match="tokenizer is for a GGUF file"):
        griffin.load(folder, tokenizer=folder)


def test_the_command_takes_a_file(tmp_path):
    write_text_gguf(tmp_path)
    command = [sys.executable, "-m", "griffin._generate", tmp_path, "Hi", "--gguf-file", "m.gguf"]
    run = subprocess.run([*command, "--device=cpu", "--max-new-tokens=9"], capture_output=True)
    assert run.stdout.decode() == griffin.load(tmp_path, device="cpu").generate("Hi", 9) + "\n"
    assert b"cpu, float32, int8: a 2-token prompt" in run.stderr
    run = subprocess.run([*command, "--quantize=int4"], capture_output=True)
    assert (run.returncode, b"is quantised already" in run.stderr) == (1, True)
