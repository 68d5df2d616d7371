"""Text in and out, chat templates, downloads and griffin-generate, all on tiny checkpoints."""

import json
import re
import shutil
import signal
import subprocess
import sys

import huggingface_hub
import pytest
from tiny_models import LLAMA, write_model
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

import griffin
from griffin._text import TextStream

CONFIG = LLAMA | {"vocab_size": 258}
TEXT = "naïve 日本語 🦅 end"
COMMAND = [sys.executable, "-m", "griffin._generate"]


def byte_level():
    """Like GPT-2's, but a token for each byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def byte_fallback():
    """Like Llama 2's, which drops the space that a text starts with."""
    vocabulary = {"▁" if byte == 32 else f"<0x{byte:02X}>": byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return tokenizer


def write_text_model(folder, make_tokenizer=byte_level, config=CONFIG):
    write_model(folder, config)
    tokenizer = make_tokenizer()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 256)])
    tokenizer.enable_truncation(3)  # Which must be ignored.
    tokenizer.save(str(folder / "tokenizer.json"))
    return griffin.load(folder)


@pytest.mark.parametrize("make_tokenizer", [byte_level, byte_fallback])
def test_a_stream_gives_whole_characters(tmp_path, make_tokenizer):
    model = write_text_model(tmp_path, make_tokenizer)
    for cut in range(len(TEXT)):
        prompt = model.encode(TEXT[:cut])
        stream = TextStream(model._tokenizer, prompt)
        pieces = [stream.add(token) for token in model.encode(TEXT)[len(prompt) :]]
        assert [piece for piece in pieces if piece] == list(TEXT[cut:])


def test_text_is_the_decoded_tokens(tmp_path):
    model = write_text_model(tmp_path)
    tokens, pieces = [], []
    text = model.generate(TEXT, 40, on_token=tokens.append, on_text=pieces.append)
    assert tokens == model.generate(model.encode(TEXT), 40)
    assert text == "".join(pieces) == model.decode(tokens).rstrip("\ufffd")
    assert len(pieces) > 5


def test_the_tokenizers_settings_are_applied(tmp_path):
    plain = write_text_model(tmp_path)
    spaced = plain.encode(" a")
    settings = {
        "add_prefix_space": True,
        "added_tokens_decoder": {"258": {"content": "<x>", "special": False, "lstrip": True}},
        "additional_special_tokens": ["<y>"],
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert griffin.load(tmp_path).encode("a <x><y>") == [*spaced, 258, 259]


def test_a_version_of_tokenizers_that_is_too_new(tmp_path, monkeypatch):
    model = write_text_model(tmp_path)
    monkeypatch.setattr("tokenizers.__version__", "1.0.0")
    with pytest.raises(griffin.Error, match=r"tokenizers below version 1, and not 1\.0\.0"):
        model.encode("a")


def test_special_tokens_in_a_prompt_may_be_plain_text(tmp_path):
    plain = write_text_model(tmp_path)
    assert plain.encode("</s>") == [256, 257]
    (tmp_path / "tokenizer_config.json").write_text('{"split_special_tokens": true}')
    assert griffin.load(tmp_path).encode("</s>") == plain.encode("</") + plain.encode("s>")[1:]


@pytest.mark.parametrize(("listed", "token"), [({}, 257), ({"added_tokens_decoder": {}}, 256)])
def test_the_map_of_special_tokens_overrides_only_an_old_config(tmp_path, listed, token):
    model = write_text_model(tmp_path)
    settings = {"eos_token": "<s>", "chat_template": "{{ eos_token }}"} | listed
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "</s>"}')
    assert model.encode("", chat=True) == [token]


@pytest.mark.parametrize("file", ["tokenizer_config.json", "chat_template.jinja"])
def test_a_link_that_leads_nowhere_is_not_taken_for_an_absent_file(tmp_path, file):
    model = write_text_model(tmp_path)
    (tmp_path / file).symlink_to("deleted")
    with pytest.raises(griffin.Error, match=f"cannot read .*{file}"):
        model.encode("Hi", chat=True)


@pytest.mark.parametrize(
    ("content", "message"), [("réponse".encode("latin-1"), "utf-8"), (b"", "no chat template")]
)
def test_a_damaged_chat_template(tmp_path, content, message):
    model = write_text_model(tmp_path)
    (tmp_path / "chat_template.jinja").write_bytes(content)
    with pytest.raises(griffin.Error, match=message):
        model.encode("Hi", chat=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"add_prefix_space": True},
        {"added_tokens_decoder": {"3": {"content": "<x>"}}},
        {"additional_special_tokens": "<x>"},
    ],
)
def test_settings_that_are_wrong_or_contradict_the_tokenizer_are_refused(tmp_path, settings):
    model = write_text_model(tmp_path, byte_fallback)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    with pytest.raises(griffin.Error, match=next(iter(settings))):
        model.encode("a")


@pytest.mark.parametrize("place", ["string", "list", "file"])
def test_a_chat_template(tmp_path, place):
    model = write_text_model(tmp_path)
    template = (
        "{{ bos_token }}{% for m in messages %}\n{{ m.role }}: {{ m.content }}{{ eos_token }}"
        "{% endfor %}{% if add_generation_prompt %}"
        "{% generation -%} reply:{%endgeneration%}{% endif %}"
    )
    settings = {"bos_token": "<s>", "eos_token": {"content": "</s>"}}
    if place == "file":
        (tmp_path / "chat_template.jinja").write_text(template)
    else:
        listed = [{"name": "default", "template": template}]
        settings["chat_template"] = listed if place == "list" else template
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert model.encode("Hi", chat=True) == model.encode("user: Hi</s>reply:")


def test_a_chat_template_that_is_missing_or_unsafe(tmp_path):
    model = write_text_model(tmp_path)
    with pytest.raises(griffin.Error, match="has no chat template"):
        model.generate("Hi", chat=True)
    (tmp_path / "chat_template.jinja").write_text("{{ messages.__class__.__name__ }}")
    with pytest.raises(griffin.Error, match="unsafe"):
        model.generate("Hi", chat=True)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder that stands for a repository on the hub, and the one that it is downloaded to."""
    remote, local = tmp_path / "remote", tmp_path / "commit"
    remote.mkdir()
    local.mkdir()

    def download(name, file, revision):
        assert (name, revision) == ("owner/model", None if file == "config.json" else "commit")
        if (remote / f"{file}.unreachable").exists():
            raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")
        if not (remote / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(file)
        return shutil.copy(remote / file, local)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return remote, local


@pytest.mark.parametrize("shards", [1, 2])
def test_only_the_files_needed_are_downloaded(hub, shards):
    remote, local = hub
    write_model(remote, LLAMA, shards=shards)
    needed = {file.name for file in remote.iterdir()}
    (remote / "consolidated.safetensors").touch()
    (remote / "pytorch_model.bin").touch()
    assert griffin.load("owner/model").generate([1], 5) == griffin.load(remote).generate([1], 5)
    assert {file.name for file in local.iterdir()} == needed


def test_a_model_is_refused_before_its_weights_are_downloaded(hub):
    remote, local = hub
    with pytest.raises(griffin.Error, match="owner/model is not a folder, and cannot be down"):
        griffin.load("owner/model")
    write_model(remote, LLAMA | {"model_type": "gemma"})
    with pytest.raises(griffin.Error, match="model_type is 'gemma'"):
        griffin.load("owner/model")
    assert [file.name for file in local.iterdir()] == ["config.json"]


@pytest.mark.parametrize("file", ["generation_config.json", "model.safetensors"])
def test_a_failed_download_is_not_taken_for_an_absent_file(hub, file):
    write_model(hub[0], LLAMA)
    (hub[0] / f"{file}.unreachable").touch()
    with pytest.raises(griffin.Error, match="cannot be downloaded: no connection"):
        griffin.load("owner/model")


def run_command(*arguments):
    result = subprocess.run([*COMMAND, *arguments], capture_output=True)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_the_command_prints_the_text_and_its_speed(tmp_path):
    model = write_text_model(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("Q: {{ messages[0].content }}")
    status, out, errors = run_command(tmp_path, "Hi", "--chat", "--top-p=0.9", "--seed=3")
    assert (status, out) == (0, model.generate("Hi", chat=True, top_p=0.9, seed=3) + "\n")
    assert re.search(r"context of 96 tokens is full.*\n.* 91 new at [\d.]+ tokens/s\n$", errors)


def test_the_command_reports_an_error_in_one_line(tmp_path):
    write_text_model(tmp_path)
    message = "griffin-generate: generate: the prompt has 6 tokens, but max_context is 4\n"
    assert run_command(tmp_path, "Hello", "--max-context=4") == (1, "", message)


def test_ctrl_c_stops_the_command(tmp_path):
    write_text_model(tmp_path, config=CONFIG | {"max_position_embeddings": 100_000})
    arguments = [tmp_path, "Hi", "--max-new-tokens=99000", "--max-context=100000", "--top-p=1"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `make &` ignores it.
    ) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, errors) == (130, b"")
