"""Streamed text is what the tokenizer decodes, wherever the tokens start and stop."""

from random import Random

import pytest
from tiny_tokenizers import (
    STYLES,
    byte_fallback,
    byte_level,
    llama2_style,
    make_it_say,
    read_tokenizer,
    write_text_model,
)

from griffin._text_stream import TextStream

TEXT = "naïve 日本語 🦅 end"
PARTS = ["Hi", " ", "\n", "ï", "日本", "語", "🦅", "\ufffd", "</s>"]


def stream(model, prompt, tokens):
    text = TextStream(model._requests.tokenizer, prompt)
    return [*map(text.add, tokens), text.finish()]


def random_text(random):
    return "".join(random.choices(PARTS, k=random.randrange(8)))


def byte_count(tokenizer, token):
    spelling = tokenizer.id_to_token(token)
    if token in tokenizer.get_added_tokens_decoder():
        return 0
    if not tokenizer.model.byte_fallback:
        return len(spelling)
    return 1 if spelling.startswith("<0x") else len(spelling.replace("▁", " ").encode())


def test_a_character_comes_with_its_last_byte(tmp_path):
    model = write_text_model(tmp_path, byte_level)
    assert [piece for piece in stream(model, [], model.encode(TEXT)) if piece] == list(TEXT)


def test_a_run_of_byte_tokens_comes_with_the_token_after_it(tmp_path):
    model = write_text_model(tmp_path, llama2_style)
    pieces = stream(model, [], model.encode("Hi 語日本 Hi"))
    assert [piece for piece in pieces if piece] == ["Hi", " 語", "日本 Hi"]


@pytest.mark.parametrize("style", [byte_fallback, *STYLES])
def test_any_tokens_stream_as_they_decode(tmp_path, style):
    model = write_text_model(tmp_path, style)
    decode = read_tokenizer(tmp_path).decode
    random = Random(1)
    for _ in range(300):
        tokens = model.encode(random_text(random))
        for _ in range(random.randrange(4)):  # The last id is beyond the tokenizer's.
            start = random.randrange(len(tokens) + 1)
            stray = random.choices(range(model.vocabulary_size + 1), k=random.randrange(2))
            tokens[start : start + random.randrange(2)] = stray
        assert "".join(stream(model, [], tokens)) == decode(tokens), tokens


@pytest.mark.parametrize("style", [byte_fallback, *STYLES])
def test_a_prompt_may_end_at_any_token(tmp_path, style):
    model = write_text_model(tmp_path, style)
    tokenizer = read_tokenizer(tmp_path)
    random = Random(2)
    for _ in range(100):
        text = random_text(random)
        tokens = model.encode(text)
        whole = tokenizer.decode(tokens)
        for cut in range(len(tokens) + 1):
            later = sum(byte_count(tokenizer, token) for token in tokens[cut:])
            kept = whole.encode()[: -later or None].decode(errors="ignore")
            assert kept + "".join(stream(model, tokens[:cut], tokens[cut:])) == whole, (text, cut)


@pytest.mark.parametrize("style", STYLES)
def test_generate_gives_the_decoded_tokens(tmp_path, style):
    model = write_text_model(tmp_path, style)
    decode = read_tokenizer(tmp_path).decode
    prompt = model.encode(TEXT + " Hi")
    for seed in range(20):
        tokens, pieces = [], []
        options = {"temperature": 2, "seed": seed}
        text = model.generate(
            TEXT + " Hi", seed, on_token=tokens.append, on_text=pieces.append, **options
        )
        assert tokens == model.generate(prompt, seed, **options)
        assert text == "".join(pieces) == decode(prompt + tokens).removeprefix(decode(prompt))
        assert all(pieces)


def test_a_character_that_the_prompt_starts_and_a_last_replacement_character(tmp_path):
    write_text_model(tmp_path, llama2_style)
    model = make_it_say(tmp_path, ["<0xAC>", "<0xEF>", "<0xBF>", "<0xBD>"])
    pieces = []
    model.generate(model.encode("日本")[:-1], 4, on_text=pieces.append)
    assert "".join(pieces) == "本\ufffd"
