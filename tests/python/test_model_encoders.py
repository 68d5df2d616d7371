"""embed and rank, on tiny checkpoints against transformers, and on real ones if they are named."""

import json
import os

import numpy as np
import pytest
from interrupts import interrupted
from tiny_models import LLAMA, TOLERANCES, random_tokens, write_model
from tiny_peers import write_peer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import griffin

CONFIG = {
    "vocab_size": 101,
    "hidden_size": 64,
    "intermediate_size": 88,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 66,
}
FAMILIES = ["bert", "roberta", "xlm-roberta"]
WORDS = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[", "]", "SEP", "a", "b", "query", ":"]
POOLINGS = {
    "cls": lambda x: x[0],
    "max": lambda x: x.max(0),
    "mean": lambda x: x.mean(0),
    "mean_sqrt_len_tokens": lambda x: x.sum(0) / len(x) ** 0.5,
    "weightedmean": lambda x: np.average(x, 0, range(1, len(x) + 1)),
    "lasttoken": lambda x: x[-1],
}


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


def write_modules(folder, pooling, *more):
    names = [("", "Transformer"), ("1_Pooling", "Pooling"), *((name, name) for name in more)]
    modules = [{"path": p, "type": f"sentence_transformers.models.{name}"} for p, name in names]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling/config.json", pooling)


def write_encoder(folder, family="bert", auto_class="AutoModel", **config):
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(WORDS[:4])
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    write_modules(folder, {})
    return write_peer(folder, CONFIG | {"model_type": family} | config, auto_class)


def peer_output(peer, tokens, types=None):
    import torch

    types = None if types is None else torch.tensor([types])
    return peer(torch.tensor([tokens]), token_type_ids=types)[0][0].numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_every_pooling_agrees_with_transformers(tmp_path, device, family, capfd):
    peer = write_encoder(tmp_path, family)
    write_modules(tmp_path, {"pooling_mode": list(POOLINGS)})
    texts = [random_tokens(length) for length in (5, 64, 1, 17, 33)] + [[5, 1, 1, 6]]
    states = [peer_output(peer, tokens) for tokens in texts]
    expected = np.array([np.concatenate([pool(x) for pool in POOLINGS.values()]) for x in states])
    capfd.readouterr()
    for dtype, tolerance in TOLERANCES.items():
        model = griffin.load(tmp_path, device=device, dtype=dtype)
        assert (model.max_context, model.embedding_size) == (66 if family == "bert" else 64, 384)
        # So many take several batches.
        np.testing.assert_allclose(
            model.embed(texts * 180), np.tile(expected, (180, 1)), tolerance, tolerance
        )
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("family", FAMILIES)
def test_rank_agrees_with_transformers(tmp_path, device, family):
    peer = write_encoder(tmp_path, family, "AutoModelForSequenceClassification", num_labels=1)
    texts = {"b a": [8, 7], "": [], "a [SEP] b": [7, 4, 6, 5, 8]}
    logits = [
        peer_output(peer, [2, 7, 3, *ids, 3], [0] * 3 + [int(family == "bert")] * (len(ids) + 1))[0]
        for ids in texts.values()
    ]
    ranking = griffin.load(tmp_path, device=device).rank("a", texts)
    assert [index for index, _ in ranking] == np.argsort(logits)[::-1].tolist()
    expected = 1 / (1 + np.exp(-np.sort(logits)[::-1]))
    np.testing.assert_allclose([score for _, score in ranking], expected, 0, 1e-5)

    config = json.loads((tmp_path / "config.json").read_text())
    identity = {"sentence_transformers": {"activation_fn": "torch.nn.modules.linear.Identity"}}
    write_json(tmp_path / "config.json", config | identity)
    model = griffin.load(tmp_path, device=device)
    assert model.rank("a", texts)[0].score == pytest.approx(max(logits), abs=1e-4)
    assert model.rank("a", []) == []

    newer = tmp_path / "config_sentence_transformers.json"
    write_json(newer, {"activation_fn": "torch.nn.modules.activation.Sigmoid"})
    assert griffin.load(tmp_path, device=device).rank("a", texts) == ranking
    write_json(tmp_path / "config.json", config)
    write_json(newer, identity["sentence_transformers"])
    assert griffin.load(tmp_path, device=device).rank("a", texts) == model.rank("a", texts)


def test_the_sentence_transformers_files_are_followed(tmp_path):
    peer = write_encoder(tmp_path)
    write_modules(tmp_path, {"pooling_mode_cls_token": True}, "Normalize")
    write_json(tmp_path / "sentence_bert_config.json", {"max_seq_length": 6, "do_lower_case": True})
    write_json(tmp_path / "config_sentence_transformers.json", {"prompts": {"query": "query: "}})
    model = griffin.load(tmp_path)

    def expected(*tokens):
        first = peer_output(peer, [2, *tokens, 3])[0]
        return first / np.linalg.norm(first)

    np.testing.assert_allclose(model.embed("A b"), expected(7, 8), 0, 1e-5)
    np.testing.assert_allclose(model.embed("a", prompt_name="query"), expected(9, 10, 7), 0, 1e-5)
    with pytest.warns(UserWarning, match="only 6 tokens, so 1 of the texts .* at index 1"):
        vectors = model.embed(["", "a b a b a"])
    np.testing.assert_allclose(vectors, [expected(), expected(7, 8, 7, 8)], 0, 1e-5)
    assert model.embed([]).shape == (0, 64)
    with pytest.raises(griffin.Error, match="prompt_name needs texts"):
        model.embed([[2, 7, 3]], prompt_name="query")

    write_json(tmp_path / "tokenizer_config.json", {"truncation_side": "left"})
    write_json(tmp_path / "config_sentence_transformers.json", {"truncate_dim": 40})
    with pytest.warns(UserWarning, match="cut short"):
        vectors = griffin.load(tmp_path).embed(["a", "a b a b a"])
    np.testing.assert_allclose(vectors, [expected(7)[:40], expected(8, 7, 8, 7)[:40]], 0, 1e-5)
    (tmp_path / "config_sentence_transformers.json").unlink()

    (tmp_path / "modules.json").unlink()
    with pytest.warns(UserWarning, match="has no modules.json"):
        vector = griffin.load(tmp_path).embed("a")
    np.testing.assert_allclose(vector, peer_output(peer, [2, 7, 3]).mean(0), 0, 1e-4)


def test_a_marker_stays_text_in_a_unigram_vocabulary(tmp_path):
    write_encoder(tmp_path, "xlm-roberta")
    tokenizer = Tokenizer(models.Unigram([(w, 0 if len(w) > 3 else -9) for w in WORDS], 0))
    tokenizer.add_special_tokens(WORDS[:4])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    model = griffin.load(tmp_path)
    np.testing.assert_array_equal(model.embed(["a[SEP]"]), model.embed([[7, 4, 6, 5]]))


def test_what_an_encoder_refuses(tmp_path):
    write_encoder(tmp_path)
    model = griffin.load(tmp_path)
    for call, message in [
        (lambda: model.generate([1]), "generate: this bert model is an encoder"),
        (lambda: griffin.Engine(model), "is an encoder"),
        (lambda: model.rank("a", ["b"]), "rank: it needs a cross-encoder"),
        (lambda: model.embed([[1], []]), "embed: text 1: it has no tokens"),
        (lambda: model.embed([[1] * 67]), "it has 67 tokens, but max_context is 66"),
        (lambda: model.embed(["a", None]), "embed: text 1 is of type NoneType"),
        (lambda: model.embed(["a", "\ud800"]), "embed: text 1 is not valid Unicode"),
        (lambda: model.embed("a", prompt_name="query"), "the model has no prompt 'query'"),
    ]:
        with pytest.raises((griffin.Error, TypeError), match=message):
            call()
    write_modules(tmp_path, {}, "Dense")
    with pytest.raises(griffin.Error, match=r"modules.json: \[2\].type is '.*Dense'"):
        griffin.load(tmp_path)
    write_model(tmp_path, LLAMA)
    with pytest.raises(griffin.Error, match="embed: it needs an encoder"):
        griffin.load(tmp_path).embed(["a"])


def test_ctrl_c_stops_embed(tmp_path):
    write_encoder(tmp_path, intermediate_size=8192)
    model = griffin.load(tmp_path, device="cpu")
    before = model.embed("a")
    interrupted(lambda: model.embed([[7] * 64] * 20_000), cpu_seconds=0.3)
    np.testing.assert_array_equal(model.embed("a"), before)


@pytest.mark.parametrize("name", os.environ.get("GRIFFIN_ENCODERS", "").split())
@pytest.mark.filterwarnings("ignore:.*(cut short|modules.json)")
def test_a_real_encoder_agrees_with_sentence_transformers(name, device):
    peers = pytest.importorskip("sentence_transformers")
    model = griffin.load(name, device=device, dtype="float32")
    texts = ["Berlin has 3.5 million people.", "", "Ünïcödé 日本語 🦅", "The dog is asleep. " * 200]
    if "cross-encoder" in name:
        query = "How many people live in Berlin?"
        expected = peers.CrossEncoder(name, device="cpu").predict([(query, t) for t in texts])
        actual = [score for _, score in sorted(model.rank(query, texts))]
    else:
        expected = peers.SentenceTransformer(name, device="cpu").encode(texts)
        actual = model.embed(texts)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
