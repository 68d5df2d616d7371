"""Tiny checkpoints that take text."""

import numpy as np
from tiny_models import LLAMA, random_tensors, write_model
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

import griffin

CONFIG = LLAMA | {"vocab_size": 258}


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


def with_merges(tokenizer, merges):
    vocabulary = tokenizer.get_vocab()
    for piece in (piece for pair in merges for piece in (*pair, "".join(pair))):
        vocabulary.setdefault(piece, len(vocabulary))
    tokenizer.model = models.BPE(vocabulary, merges, byte_fallback=tokenizer.model.byte_fallback)
    return tokenizer


def gpt2_style():
    """Some of its tokens start or end inside a character."""
    ((letters, _),) = byte_level().pre_tokenizer.pre_tokenize_str("日本")
    inside = [(letters[2], letters[3]), ("Ġ", letters[0])]
    return with_merges(byte_level(), [("H", "i"), ("Ġ", "Hi"), ("Ċ", "Ċ"), *inside])


def llama2_style():
    tokenizer = with_merges(byte_fallback(), [("H", "i"), ("▁", "Hi"), ("▁", "▁"), ("▁", "語")])
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), tokenizer.normalizer])
    return tokenizer


def mistral_style():
    """Only the start of the whole text gets a space, and not what follows a special token."""
    tokenizer = llama2_style()
    tokenizer.normalizer = normalizers.Sequence([])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return tokenizer


STYLES = [gpt2_style, llama2_style, mistral_style]


def write_text_model(folder, make_tokenizer=byte_level, config=CONFIG):
    tokenizer = make_tokenizer()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    write_model(folder, config | {"vocab_size": tokenizer.get_vocab_size()})
    start = ("<s>", tokenizer.token_to_id("<s>"))
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [start])
    tokenizer.enable_truncation(3)  # Which must be ignored.
    tokenizer.save(str(folder / "tokenizer.json"))
    return griffin.load(folder)


def read_tokenizer(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    return tokenizer


def make_it_say(folder, spellings):
    """Rewrites the weights, so that any other token is followed by these, in their order."""
    tokenizer = read_tokenizer(folder)
    config = CONFIG | {"vocab_size": tokenizer.get_vocab_size()}
    tensors = {name: np.zeros_like(values) for name, values in random_tensors(config).items()}
    tensors["model.norm.weight"][:] = 1
    states = tensors["model.embed_tokens.weight"]
    states[:, 0] = 1
    for step, token in enumerate(map(tokenizer.token_to_id, spellings)):
        tensors["lm_head.weight"][token, step] = 1
        states[token] = np.arange(config["hidden_size"]) == step + 1
    write_model(folder, config, tensors)
    return griffin.load(folder)
