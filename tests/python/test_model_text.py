"""A tokenizer's settings and griffin-generate, on tiny checkpoints."""

import json
import re
import signal
import subprocess
import sys

import pytest
from tiny_tokenizers import CONFIG, byte_fallback, write_text_model

import griffin

COMMAND = [sys.executable, "-m", "griffin._generate"]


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


def run_command(*arguments, lines=b""):
    result = subprocess.run([*COMMAND, *arguments], input=lines, capture_output=True)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_the_command_prints_the_text_and_its_speed(tmp_path):
    model = write_text_model(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("Q: {{ messages[0].content }}")
    status, out, errors = run_command(tmp_path, "Hi", "--chat", "--top-p=0.9", "--seed=3")
    expected = model.generate("Hi", chat=True, top_p=0.9, seed=3, details=True)
    assert (status, out) == (0, expected.text + "\n")
    assert re.search(r"context of 96 tokens is full.*\n.* 91 new at [\d.]+ tokens/s\n$", errors)


def test_the_command_holds_a_conversation(tmp_path):
    model = write_text_model(tmp_path)
    template = "{% for m in messages %}{{ m.role[0] }}{{ m.content }}{% endfor %}"
    (tmp_path / "chat_template.jinja").write_text(template)
    messages, expected = [{"role": "system", "content": "Be"}], ""
    for turn in ("Hi", "Why?"):
        messages.append({"role": "user", "content": turn})
        messages.append({"role": "assistant", "content": model.chat(messages, 8)})
        expected += messages[-1]["content"] + "\n"
    arguments = tmp_path, "--chat", "--system=Be", "--max-new-tokens=8"
    assert run_command(*arguments, lines=b"Hi\r\n\nWhy?") == (0, expected, "")
    assert run_command(tmp_path)[0] == 2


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
