"""Tiny checkpoints against a NumPy forward pass, on every device."""

import json
import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from interrupts import signalled
from tiny_models import (
    CONFIGS,
    CONTEXTS,
    GPT2,
    LLAMA,
    LONG_LLAMA3,
    TOLERANCES,
    expected_logits,
    llama_logits,
    random_tensors,
    random_tokens,
    softmax,
    write_model,
)

import griffin

TOKENS = random_tokens(70)


@pytest.fixture
def load(device, tmp_path):
    return lambda **options: griffin.load(tmp_path, device=device, **options)


def assert_close(actual, expected, dtype="float32"):
    assert actual.dtype == np.float32
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_logits_and_greedy_tokens(tmp_path, load, config, dtype):
    tensors = write_model(tmp_path, config)
    model = load(dtype=dtype)
    assert_close(model.logits(TOKENS), expected_logits(config, tensors, TOKENS), dtype)

    added = model.generate(TOKENS[:20], max_new_tokens=50)
    rows = expected_logits(config, tensors, TOKENS[:20] + added)[19:-1]
    assert (rows.max(1) - rows[range(50), added]).max() <= 2 * TOLERANCES[dtype]


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize(
    ("stored", "dtype"), [("F32", "float32"), ("F16", "float16"), ("BF16", "bfloat16")]
)
def test_every_storage_gives_the_same_bits(tmp_path, load, stored, dtype, shards):
    write_model(tmp_path, LLAMA)
    expected = {name: load(dtype=name).logits(TOKENS) for name in TOLERANCES}
    (tmp_path / "model.safetensors").unlink()
    write_model(tmp_path, LLAMA, stored=stored, shards=shards)
    for name in TOLERANCES:
        np.testing.assert_array_equal(load(dtype=name).logits(TOKENS), expected[name])
    assert load().dtype == dtype


@pytest.mark.parametrize("stored", ["F16", "BF16"])
def test_the_cpu_keeps_16_bit_weights_and_loses_nothing(tmp_path, stored):
    write_model(tmp_path, CONFIGS["llama biased"], stored=stored)
    model, wide = (griffin.load(tmp_path, device="cpu", dtype=d) for d in ("auto", "float32"))
    assert model.weight_bytes < 0.51 * wide.weight_bytes
    expected = wide.logits(TOKENS)
    # AMX adds the same exact products in another order.
    reorders = stored == "BF16" and "amx_bf16" in Path("/proc/cpuinfo").read_text()
    allowed = 2**-19 * np.abs(expected).max() if reorders else 0
    np.testing.assert_allclose(model.logits(TOKENS), expected, rtol=0, atol=allowed)


@pytest.mark.parametrize("config", [GPT2, CONFIGS["llama tied"]], ids=["gpt2", "llama"])
def test_names_without_a_prefix_and_a_stored_mask(tmp_path, load, config, capfd):
    tensors = {name.partition(".")[2]: x for name, x in random_tensors(config).items()}
    write_model(tmp_path, config, tensors | {"h.0.attn.bias": np.tri(5, dtype=bool)})
    assert_close(load().logits(TOKENS), expected_logits(config, tensors, TOKENS))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("saved", "change", "count", "name"),
    [
        ("gpt2", {"n_layer": 1}, 12, "transformer.h.1.attn.c_attn.bias"),
        ("llama biased", {"attention_bias": False}, 8, "model.layers.0.self_attn.k_proj.bias"),
    ],
)
def test_unused_weights_get_a_warning(tmp_path, load, capfd, saved, change, count, name):
    write_model(tmp_path, CONFIGS[saved] | change, random_tensors(CONFIGS[saved]))
    load()
    (warning,) = capfd.readouterr().err.splitlines()
    assert warning.endswith(f'has no use for {count} of its tensors, such as "{name}"')


@pytest.mark.parametrize("stored", ["both", "head alone", "both, different"])
def test_tied_embeddings(tmp_path, load, stored):
    config = CONFIGS["llama tied"]
    tensors = write_model(tmp_path, config)
    one_copy = load().weight_bytes
    table = tensors["model.embed_tokens.weight"]
    tensors["lm_head.weight"] = -table if stored == "both, different" else table
    expected = expected_logits(config, tensors, TOKENS)
    if stored == "head alone":
        del tensors["model.embed_tokens.weight"]
    write_model(tmp_path, config, tensors)
    model = load()
    assert_close(model.logits(TOKENS), expected)
    assert model.weight_bytes == one_copy + table.nbytes * (stored == "both, different")


@pytest.mark.parametrize(("config", "context"), CONTEXTS.values(), ids=CONTEXTS)
def test_the_whole_context_is_usable(tmp_path, load, config, context):
    tensors = write_model(tmp_path, config)
    model = load()
    assert model.max_context == context
    tokens = random_tokens(context)
    assert_close(model.logits(tokens), expected_logits(config, tensors, tokens))


def test_llama3_scaling_beyond_8192_positions(tmp_path, load):
    tensors = write_model(tmp_path, LONG_LLAMA3)
    assert load().max_context == 131072
    assert load(max_cache_tokens=5000).max_context == 5000
    assert load(cache_share=1e-9).max_context < 4096
    tokens = random_tokens(8300)
    actual = load(max_context=8300).logits(tokens)[-20:]
    assert_close(actual, llama_logits(LONG_LLAMA3, tensors, tokens, last=20))


@pytest.mark.parametrize(("temperature", "top_p"), [(0.7, None), (None, 0.6), (2, 0.3), (1, 1e-9)])
def test_samples_follow_the_distribution(tmp_path, load, temperature, top_p):
    tensors = write_model(tmp_path, GPT2)
    model = load()
    chances = softmax(expected_logits(GPT2, tensors, [5])[0] / (temperature or 1))
    likelier = (chances * (chances > chances[:, None])).sum(1)
    chances[likelier >= (top_p or 1)] = 0
    draws = 4000
    expected = draws * chances / chances.sum()
    options = {"temperature": temperature, "top_p": top_p}
    tokens = [model.generate([5], 1, seed=seed, **options)[0] for seed in range(draws)]
    counts = np.bincount(tokens, minlength=len(chances))
    assert (abs(counts - expected) <= 4.5 * np.sqrt(expected) + 2 * (expected > 0)).all()


def test_a_seed_repeats_and_no_seed_does_not(tmp_path, load):
    write_model(tmp_path, LLAMA)
    model = load()
    runs = [tuple(model.generate([1], 30, temperature=1, seed=s)) for s in (1, 1, 2, None, None)]
    assert runs[0] == runs[1]
    assert len(set(runs)) == 4


@pytest.mark.filterwarnings("ignore:.*cut short")
def test_stops_at_an_end_token_or_a_full_context(tmp_path, load):
    write_model(tmp_path, LLAMA)
    whole = load().generate([1, 2])
    assert len(whole) == 96 - 2
    assert load(max_context=9).generate([1, 2]) == whole[:7]
    assert load(max_context=2).generate([1, 2]) == whole[:1]
    assert load().generate([1, 2], 0) == []

    early, late = list(dict.fromkeys(whole))[2:4]
    write_model(tmp_path, LLAMA | {"eos_token_id": early})
    assert load().generate([1, 2]) == whole[: whole.index(early) + 1]
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [777, late]}))
    assert load().generate([1, 2]) == whole[: whole.index(late) + 1]


def test_takes_arrays_and_outlives_its_files(tmp_path, load):
    write_model(tmp_path, GPT2)
    model = load()
    expected = model.logits([4, 5])
    (tmp_path / "model.safetensors").write_bytes(b"")
    np.testing.assert_array_equal(model.logits(np.array([4, 5], np.uint8)), expected)
    assert model.logits([]).shape == (0, 101)


def test_threads_share_a_model_while_others_load(tmp_path, load):
    write_model(tmp_path, LLAMA)
    model = load()

    def run(token):
        return (model if token % 3 else load()).generate([token], 20), model.logits(
            [token]
        ).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(24))) == list(map(run, range(24)))


@pytest.mark.parametrize("call", ["generate", "logits"])
def test_ctrl_c_stops_a_prompt_and_leaves_the_model_usable(tmp_path, call):
    write_model(tmp_path, LONG_LLAMA3 | {"num_hidden_layers": 2})
    model = griffin.load(tmp_path, device="cpu", max_context=131072)
    before = model.generate([1], 5)

    def interrupt(*arguments):
        with pytest.raises(griffin.Error, match="may not use the same model"):
            model.logits([1])  # Which shows that the call is not over.
        signal.default_int_handler(*arguments)

    with pytest.raises(KeyboardInterrupt), signalled(interrupt, cpu_seconds=0.5):
        getattr(model, call)([1] * 100_000)
    assert model.generate([1], 5) == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_was_forked_during_a_call_fails_instead_of_waiting(tmp_path):
    write_model(tmp_path, LLAMA)
    model = griffin.load(tmp_path, device="cpu")

    def in_child():
        with pytest.raises(griffin.Error, match="in use when this process was forked"):
            model.logits([1])

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    model.generate([1], 1, on_token=lambda _: child.start())
    child.join()
    assert child.exitcode == 0


def test_logits_that_are_not_finite_are_an_error(tmp_path, load):
    tensors = random_tensors(LLAMA)
    tensors["lm_head.weight"][100, 0] = np.nan
    write_model(tmp_path, LLAMA, tensors)
    with pytest.raises(griffin.Error, match="logits are not finite"):
        load().generate([1, 2])
