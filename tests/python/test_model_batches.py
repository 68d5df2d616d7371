"""Many sequences at once: generate_batch, Engine, score, and the options of a request."""

import io
import threading
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from interrupts import interrupted
from tiny_models import (
    CONFIGS,
    GPT2,
    LLAMA,
    LONG_LLAMA3,
    TOLERANCES,
    expected_logits,
    random_tensors,
    random_tokens,
    softmax,
    write_model,
)
from tiny_tokenizers import STYLES, llama2_style, make_it_say, read_tokenizer, write_text_model
from tokenizers import processors

import griffin

PROMPTS = [random_tokens(length) for length in (1, 40, 7, 16, 33, 17, 60)]
PROMPTS += [PROMPTS[1], [*PROMPTS[1][:35], 3, 4]]


@pytest.fixture
def load(device, tmp_path):
    return lambda **options: griffin.load(tmp_path, device=device, **options)


def log_softmax(config, tensors, tokens):
    return np.log(softmax(expected_logits(config, tensors, tokens)))


@pytest.mark.parametrize("limits", [{}, {"max_cache_tokens": 112}, {"max_batch": 2}])
@pytest.mark.parametrize("config", [GPT2, CONFIGS["mistral"] | {"sliding_window": 9}])
def test_a_batch_gives_what_each_prompt_gives_alone(tmp_path, load, config, limits):
    write_model(tmp_path, config)
    alone, model = load(reuse_prefixes=False), load(**limits)
    assert model.generate_batch(PROMPTS, 30) == [alone.generate(p, 30) for p in PROMPTS]

    counts, seeds = list(range(0, 36, 4)), list(range(9))
    options = {"top_k": 20, "top_p": 0.9, "repetition_penalty": 1.3}
    assert model.generate_batch(PROMPTS, counts, seed=seeds, **options) == [
        alone.generate(prompt, count, seed=seed, **options)
        for prompt, count, seed in zip(PROMPTS, counts, seeds, strict=True)
    ]
    usage = model.cache_usage()
    assert (usage.tokens_in_use, usage.preemptions > 0) == (0, "max_cache_tokens" in limits)
    assert model.generate_batch([]) == []


def test_the_cache_grows_and_keeps_what_it_held(tmp_path, load):
    write_model(tmp_path, LLAMA)
    model = load()
    assert model.cache_usage().bytes == model.cache_bytes
    prompts = [[i % 101, i // 101, *random_tokens(20 + i % 60)] for i in range(300)]
    results = model.generate_batch(prompts, 12)
    usage = model.cache_usage()
    assert (usage.bytes > 10 * model.cache_bytes, usage.preemptions) == (True, 0)
    alone = load()
    assert results[::20] == [alone.generate(prompt, 12) for prompt in prompts[::20]]


def test_a_second_turn_reuses_the_first(tmp_path, load):
    write_model(tmp_path, LLAMA)
    model = load()
    turn = [*PROMPTS[1], *model.generate(PROMPTS[1], 25), 1, 2, 3]
    assert model.generate(turn, 9) == load(reuse_prefixes=False).generate(turn, 9)
    assert model.cache_usage().reused_tokens == 64


def test_a_bad_request_fails_alone(tmp_path, load):
    tensors = random_tensors(LLAMA)
    tensors["model.embed_tokens.weight"][100] = np.nan
    write_model(tmp_path, LLAMA, tensors)
    model = load()
    good = model.generate([1, 2], 3)
    prompts = [[1, 2], [1] * 97, [101], [], [0.5], [100], [1, 2]]
    first, *errors, last = model.generate_batch(prompts, 3, return_exceptions=True)
    assert first == last == good
    causes = ["97 tokens", "token 101", "no tokens", "is a float", "not finite"]
    for index, (error, cause) in enumerate(zip(errors, causes, strict=True), 1):
        assert str(error).startswith(f"generate_batch: request {index}: ")
        assert cause in str(error)

    with pytest.raises(griffin.Error, match="request 1: the prompt has 97 tokens"):
        model.generate_batch(prompts[:2])
    with pytest.raises(griffin.Error, match="request 1: top_p is 2"):
        model.generate_batch([[1], [1]], top_p=[1, 2])
    with pytest.raises(griffin.models.BatchError, match="request 0: the logits are not") as raised:
        model.generate_batch(prompts[-2:], 3)
    assert raised.value.results[1] == good


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["text"], {}, "prompts is of type str"),
        ([[[1]]], {"seed": [1, 2]}, "seed has 2 values for 1 prompts"),
        ([[[1]]], {"topk": 1}, "unexpected keyword argument 'topk'"),
        ([[[1]]], {"stop": ""}, "request 0: stop has an empty string"),
    ],
)
def test_a_wrong_batch(tmp_path, arguments, options, message):
    write_model(tmp_path, LLAMA)
    with pytest.raises((griffin.Error, TypeError), match=message):
        griffin.load(tmp_path).generate_batch(*arguments, **options)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_progress_bar_is_drawn_on_a_terminal(tmp_path, monkeypatch, is_terminal):
    write_model(tmp_path, LLAMA)
    errors = io.StringIO()
    errors.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", errors)
    griffin.load(tmp_path).generate_batch(PROMPTS, 2)
    assert "#] 9/9" in errors.getvalue() if is_terminal else errors.getvalue() == ""


def test_details_say_why_a_text_ended_and_how_likely_it_was(tmp_path, load):
    tensors = write_model(tmp_path, LLAMA)
    options = {"temperature": 0.7, "seed": 1, "details": True}
    result = load().generate([1, 2], 20, **options)
    expected = log_softmax(LLAMA, tensors, [1, 2, *result.tokens])[range(1, 21), result.tokens]
    np.testing.assert_allclose(result.log_probabilities, expected, 0, TOLERANCES["float32"])
    assert (result.text, result.finish_reason) == (None, "max_new_tokens")

    short = load(max_context=9)
    assert short.generate([1, 2], 20, **options).finish_reason == "context_full"
    assert short.generate([1, 2], 7, **options).finish_reason == "max_new_tokens"
    with pytest.warns(UserWarning, match="request 1: the text was cut short, since the context"):
        short.generate_batch([[1], [1, 2]], 8)
    write_model(tmp_path, LLAMA | {"eos_token_id": result.tokens[5]})
    assert load().generate([1, 2], 20, **options).finish_reason == "end_token"


def test_a_repetition_penalty_counts_the_prompt_and_the_text(tmp_path, load):
    tensors = write_model(tmp_path, LLAMA)
    tokens = random_tokens(30)
    added = load().generate(tokens, 40, repetition_penalty=1.5)
    for token, row in zip(
        added, expected_logits(LLAMA, tensors, tokens + added)[29:], strict=False
    ):
        row[tokens] = np.where(row[tokens] < 0, row[tokens] * 1.5, row[tokens] / 1.5)
        assert token == row.argmax()
        tokens.append(token)


def test_a_text_ends_with_the_token_that_completes_a_stop_string(tmp_path):
    write_text_model(tmp_path, llama2_style)
    model = make_it_say(tmp_path, ["▁Hi", "<0x0A>", "▁語", "Hi", "<0x21>"])
    for stop, text in [("\n", " Hi\n"), (["?", "語H"], " Hi\n 語Hi"), ("H", " Hi")]:
        pieces = []
        result = model.generate("x", 5, stop=stop, details=True, on_text=pieces.append)
        assert (result.text, "".join(pieces), result.finish_reason) == (text, text, "stop")
        assert model.generate_batch(["x", "y"], 5, stop=stop) == [text, text]
        assert model.generate(model.encode("x"), 5, stop=stop) == result.tokens
    assert model.generate("x", 5, stop="x") == " Hi\n 語Hi!"


def test_a_stop_string_may_spell_a_special_token(tmp_path):
    write_text_model(tmp_path, llama2_style)
    model = make_it_say(tmp_path, ["▁Hi", "</s>", "Hi", "▁語"])
    for stop, text in [("</s>", " Hi"), ("i</", " Hi"), ("</s>H", " HiHi")]:
        result = model.generate("x", 4, stop=stop, details=True)
        assert (result.text, result.finish_reason) == (text, "stop")


@pytest.mark.parametrize("style", STYLES)
def test_every_call_gives_the_same_text(tmp_path, style):
    model = write_text_model(tmp_path, style)
    prompts = ["Hi 日本", "", "語"] * 5
    options = {"temperature": 2, "stop": "Hi"}
    expected = [
        model.generate(p, 30, seed=i, on_text=len, **options) for i, p in enumerate(prompts)
    ]
    assert model.generate_batch(prompts, 30, seed=range(15), **options) == expected
    engine, texts = griffin.Engine(model), [""] * 15
    for seed, prompt in enumerate(prompts):
        engine.add(prompt, 30, seed=seed, **options)
    while engine:
        for update in engine.step():
            texts[update.request] += update.text
    assert texts == expected
    whole = [model.generate(p, 30, temperature=2, seed=1, on_text=len) for p in prompts]
    assert model.generate_batch(prompts, 30, temperature=2, seed=1) == whole


@pytest.mark.parametrize("seed", range(3))
def test_an_engine_with_arrivals_cancellations_and_too_small_a_cache(tmp_path, load, seed):
    write_model(tmp_path, LLAMA | {"eos_token_id": 7})
    alone, model = load(reuse_prefixes=False), load(max_cache_tokens=128)
    engine, random = griffin.Engine(model), Random(seed)
    expected, tokens, reasons, cancelled = [], [], {}, set()
    while len(expected) < 40 or engine:
        if len(expected) < 40 and random.random() < 0.4:
            request = random.choice(PROMPTS), random.randrange(30)
            options = {"temperature": random.randrange(2), "seed": len(expected)}
            assert engine.add(*request, **options) == len(expected)
            expected.append(alone.generate(*request, **options))
            tokens.append([])
        if expected and random.random() < 0.1:
            cancelled.add(victim := random.randrange(len(expected)))
            engine.cancel(victim)
        if random.random() < 0.02:  # Another call runs the engine's requests too.
            assert model.generate([5], 4) == alone.generate([5], 4)
        for update in engine.step():
            assert update.request not in reasons
            tokens[update.request] += [update.token] * (update.token is not None)
            reasons |= {update.request: update.finish_reason} if update.finish_reason else {}
    for request, whole in enumerate(expected):
        if reasons[request] == "cancelled":
            assert request in cancelled
            assert tokens[request] == whole[: len(tokens[request])]
        else:
            assert tokens[request] == whole
    usage = model.cache_usage()
    assert (usage.tokens_in_use, usage.preemptions > 0) == (0, True)


def test_threads_add_to_an_engine_that_is_running_and_its_end_frees_the_cache(tmp_path, load):
    write_model(tmp_path, LLAMA)
    model = load()
    engine, numbers, tokens = griffin.Engine(model), [], {}
    adder = threading.Thread(target=lambda: numbers.extend(engine.add(p, 20) for p in PROMPTS))
    adder.start()
    while adder.is_alive() or engine:
        for update in engine.step():
            tokens.setdefault(update.request, []).append(update.token)
    assert [tokens[number] for number in numbers] == model.generate_batch(PROMPTS, 20)

    with pytest.raises(griffin.Error, match="there is no request 9"):
        engine.cancel(9)
    engine.add([1], 50)
    engine.step()
    assert model.cache_usage().tokens_in_use > 0
    engine = None
    assert model.cache_usage().tokens_in_use == 0


def test_ctrl_c_while_a_step_makes_its_text_loses_nothing(tmp_path, monkeypatch):
    model = write_text_model(tmp_path, llama2_style)
    options = {"temperature": 2, "stop": "Hi"}
    expected = model.generate_batch(["語"] * 4, 20, seed=range(4), **options)
    engine, texts, random = griffin.Engine(model), [""] * 4, Random(0)
    for seed in range(4):
        engine.add("語", 20, seed=seed, **options)

    def interrupt_at_times(*fields):
        if random.random() < 0.3:
            raise KeyboardInterrupt
        return griffin.models.Update(*fields)

    monkeypatch.setattr("griffin._engine.Update", interrupt_at_times)
    for _ in range(500):
        with suppress(KeyboardInterrupt):
            for update in engine.step():
                texts[update.request] += update.text
    assert (texts, len(engine)) == (expected, 0)


def test_scores_are_log_likelihoods(tmp_path, load):
    tensors = write_model(tmp_path, LLAMA)
    model = load()
    pairs = [(p, random_tokens(count)) for count in (1, 30, 0, 4) for p in PROMPTS[:7]]
    pairs += [(PROMPTS[1], model.generate(PROMPTS[1], 5)), (random_tokens(96), [3])]
    scores = model.score(*zip(*pairs, strict=True), details=True)
    for (context, end), score in zip(pairs, scores, strict=True):
        rows = log_softmax(LLAMA, tensors, context + end)[len(context) - 1 : -1]
        expected = rows[range(len(end)), end]
        np.testing.assert_allclose(score.log_probabilities, expected, 0, TOLERANCES["float32"])
        assert score.log_likelihood == pytest.approx(expected.sum(), abs=1e-3)
        assert score.is_greedy == (rows.argmax(1).tolist() == end)

    fresh = load()
    assert fresh.score([PROMPTS[4]] * 4, [[1], [2], [3], [4]])[0] < 0
    assert fresh.cache_usage().reused_tokens == 3 * 32
    with pytest.raises(griffin.Error, match="score: request 1: the context and its continuation"):
        model.score([[1], [1] * 96], [[1], [1, 2]])
    with pytest.raises(griffin.Error, match="score: request 1, choice 0: the context and its"):
        model.score([[1], [1] * 96], [[[1], [2]], [[1, 2]]])
    assert model.score([[1]], [[np.array([2]), np.array([3])]]) == [
        pytest.approx(model.score([[1], [1]], [[2], [3]]), abs=1e-4)
    ]
    with pytest.raises(griffin.Error, match="1 contexts for 2 continuations"):
        model.score([[1]], [[1], [2]])


@pytest.mark.parametrize("style", STYLES)
def test_a_context_and_its_continuation_are_split_as_one_text(tmp_path, style):
    model = write_text_model(tmp_path, style)
    whole, start = model.encode("語 Hi"), model.encode("語")
    (expected,) = model.score([start], [whole[len(start) :]])
    splits = model.score(["語", "語 ", "語 H"], [" Hi", "Hi", "i"])
    assert splits == pytest.approx([expected] * 3, abs=1e-4)
    assert model.score("語 ", ["Hi", ""]) == pytest.approx([expected, 0], abs=1e-4)
    assert model.score(["語"] * 2, [[" Hi", ""], " Hi"]) == [
        pytest.approx([expected, 0], abs=1e-4),
        pytest.approx(expected, abs=1e-4),
    ]


def test_an_end_token_that_the_tokenizer_adds_is_not_scored(tmp_path):
    texts = ["語", "", "語", ""], [" Hi", "Hi</s>", "", ""]
    model = write_text_model(tmp_path, llama2_style)
    expected = model.score(*texts)
    assert expected[1] < model.score("", ["Hi"])[0]  # One that the text spells is scored.
    tokenizer = read_tokenizer(tmp_path)
    markers = [(text, tokenizer.token_to_id(text)) for text in ("<s>", "</s>")]
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", None, markers)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert griffin.load(tmp_path).score(*texts) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("call", ["generate_batch", "score", "step"])
def test_ctrl_c_stops_a_batch_and_spares_other_requests(tmp_path, call):
    write_model(tmp_path, LONG_LLAMA3 | {"num_hidden_layers": 2})
    model = griffin.load(tmp_path, device="cpu")
    long = random_tokens(60_000)
    engine = griffin.Engine(model)
    engine.add(long[:3000], 5)

    def step_for_ever():
        other = griffin.Engine(model)
        other.add(long, 1)
        while other:
            other.step()

    calls = {
        "generate_batch": lambda: model.generate_batch([long, long[1:]]),
        "score": lambda: model.score([long[:9]] * 2, [long, long[1:]]),
        "step": step_for_ever,
    }
    interrupted(calls[call], cpu_seconds=0.05)
    tokens = []
    while engine:
        tokens += [update.token for update in engine.step()]
    assert tokens == griffin.load(tmp_path, device="cpu").generate(long[:3000], 5)
