"""The tokenizer, the chat template and the sampling settings that a GGUF file holds."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._types import Error, ErrorCode

if TYPE_CHECKING:
    import tokenizers

# The values of tokenizer.ggml.token_type.
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
_LONGEST_PIECE = 512  # Of SentencePiece, in characters.
_NAMED_TOKENS = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}
_SENTENCEPIECE_IDS = {"unk": 0, "bos": 1, "eos": 2}  # Where the file names none.
_CHAT_MARKER = re.compile(r"<\|\w+\|>|<(start|end)_of_turn>")
_BRACKETED = re.compile(r"<(?!0x).+>|\[.+\]")
_SAMPLING_NAMES = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repetition_penalty": "penalty_repeat",
}


class _Splitting(NamedTuple):
    """How a byte-level vocabulary cuts a text into words. A file holds only a name for that."""

    pattern: str
    then_as_gpt2: bool = False
    takes_whole_words: bool = False  # One that is in the vocabulary skips the merges.
    composes: bool = False  # To Unicode's NFC.
    adds_bos: bool = False  # Where the file does not say.


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORD = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+"
_CASED_WORD = rf"{_LEAD}(?:{_UPPER}*{_LOWER}+|{_UPPER}+{_LOWER}*)"


def _pattern(word: str, digits: int, after_symbols: str = "") -> str:
    symbols = rf" ?[^\s\p{{L}}\p{{N}}]+[\r\n{after_symbols}]*"
    return rf"{word}|\p{{N}}{{1,{digits}}}|{symbols}|\s*[\r\n]+|\s+(?!\S)|\s+"


_LLAMA3 = _Splitting(_pattern(_WORD, 3), takes_whole_words=True, adds_bos=True)
_QWEN2 = _Splitting(_pattern(_WORD, 1), composes=True)
_SPLITTINGS = {
    "dbrx": _Splitting(_LLAMA3.pattern),
    "deepseek-r1-qwen": _QWEN2,
    "gpt-2": _Splitting("", then_as_gpt2=True),
    "gpt-4o": _Splitting(_pattern(f"{_CASED_WORD}{_CONTRACTION}?", 3, "/")),
    "llama-bpe": _LLAMA3,
    "llama-v3": _LLAMA3,
    "llama3": _LLAMA3,
    "qwen2": _QWEN2,
    "smaug-bpe": _LLAMA3._replace(adds_bos=False),
    "smollm": _Splitting(r"\p{N}", then_as_gpt2=True),
    "tekken": _LLAMA3._replace(pattern=_pattern(_CASED_WORD, 1, "/")),
}


class GgufText:
    """It reads the file only once a call needs it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = json.loads(_native.gguf_metadata(os.fsencode(self.path)))
        return metadata

    def _option(self, key: str, default: object = None) -> Any:  # noqa: ANN401
        return self._metadata.get(f"tokenizer.ggml.{key}", default)

    def _refusal(self, key: str) -> Error:
        value = self._option(key)
        return Error(
            f"tokenizer.ggml.{key} is {'missing' if value is None else repr(value)[:100]}, so "
            "Griffin cannot build it. Name the original model's: load(..., tokenizer=NAME)",
            code=ErrorCode.UNSUPPORTED,
        )

    @property
    def chat_template(self) -> object:
        return self._metadata.get("tokenizer.chat_template")

    def check_chat_template(self) -> None:
        """The converter may write only the name of one that is built into llama.cpp."""
        if isinstance(self.chat_template, str) and re.fullmatch(r"[\w.-]+", self.chat_template):
            raise Error(
                f"{self.path}: tokenizer.chat_template is {self.chat_template[:100]!r}, which is a "
                "name and not a template. Name the original model's: load(..., tokenizer=NAME)",
                code=ErrorCode.UNSUPPORTED,
            )

    def added(self, name: str) -> list[int]:
        """The id of "bos" or "eos", if every text gets that token."""
        splitting = _SPLITTINGS.get(self._option("pre"))
        starts = self._option("model") == "llama" or bool(splitting and splitting.adds_bos)
        token = self._named_ids().get(name)
        is_added = self._option(f"add_{name}_token", starts and name == "bos")
        return [token] if is_added and token is not None else []

    def generation_config(self) -> dict[str, Any]:
        """The converter keeps a model's sampling settings, but not its `do_sample`."""
        found = {
            name: self._metadata[key]
            for name, short in _SAMPLING_NAMES.items()
            if (key := f"general.sampling.{short}") in self._metadata
        }
        return found | {"do_sample": True} if found.keys() - {"repetition_penalty"} else found

    def _named_ids(self) -> dict[str, int]:
        defaults = _SENTENCEPIECE_IDS if self._option("model") == "llama" else {}
        ids = {
            name: self._option(f"{key}_token_id", defaults.get(name))
            for name, key in _NAMED_TOKENS.items()
        }
        # Some files write "none" as -1, or as its unsigned twin.
        size = len(self._option("tokens", ()))
        return {name: i for name, i in ids.items() if isinstance(i, int) and 0 <= i < size}

    def special_tokens(self) -> dict[str, str]:
        tokens = self._option("tokens")
        return {f"{name}_token": tokens[i] for name, i in self._named_ids().items()}

    def _kinds(self) -> list[int]:
        """Some exporters mark control tokens as normal ones, which would be split into pieces."""
        tokens = self._option("tokens")
        stored = self._option("token_type") or [_NORMAL] * len(tokens)
        # A config's pad_token_id of 0 may be "!", which must stay text.
        named = {i for i in self._named_ids().values() if _BRACKETED.fullmatch(tokens[i])}
        return [
            _CONTROL if i in named or (kind == _NORMAL and _CHAT_MARKER.fullmatch(token)) else kind
            for i, (token, kind) in enumerate(zip(tokens, stored, strict=True))
        ]

    def tokenizer(self) -> "tokenizers.Tokenizer":
        from tokenizers import AddedToken

        build = {"gpt2": self._byte_level, "llama": self._sentencepiece}.get(self._option("model"))
        if build is None:
            raise self._refusal("model")
        tokens = self._option("tokens")
        if not tokens:
            raise self._refusal("tokens")
        kinds = self._kinds()
        vocabulary = {token: i for i, token in reversed(list(enumerate(tokens)))}
        tokenizer = build(vocabulary, kinds)

        # Phi-3's markers take the space that follows them, which the file does not record.
        strips = self._metadata["general.architecture"] == "phi3" and build == self._sentencepiece
        tokenizer.add_tokens(
            [
                AddedToken(
                    token,
                    special=kind != _USER_DEFINED,
                    normalized=False,
                    rstrip=strips and token not in {"<unk>", "<s>", "<|endoftext|>"},
                )
                for token, kind in zip(tokens, kinds, strict=True)
                if kind in {_UNKNOWN, _CONTROL, _USER_DEFINED}
            ]
        )
        self._add_markers(tokenizer)
        return tokenizer

    def _add_markers(self, tokenizer: "tokenizers.Tokenizer") -> None:
        from tokenizers.processors import TemplateProcessing

        before, after = ([name] if self.added(name) else [] for name in ("bos", "eos"))
        tokenizer.post_processor = TemplateProcessing(
            single=[*before, "$A", *after], special_tokens=list(self._named_ids().items())
        )

    def _byte_level(self, vocabulary: dict[str, int], _kinds: list[int]) -> "tokenizers.Tokenizer":
        from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

        splitting = _SPLITTINGS.get(self._option("pre"))
        if splitting is None:
            raise self._refusal("pre")
        if self._option("merges") is None:
            raise self._refusal("merges")
        merges = [tuple(merge.split(" ", 1)) for merge in self._option("merges")]
        tokenizer = Tokenizer(
            models.BPE(vocabulary, merges, ignore_merges=splitting.takes_whole_words)
        )
        if self._option("normalizer.nfc", splitting.composes):
            tokenizer.normalizer = normalizers.NFC()
        to_bytes = pre_tokenizers.ByteLevel(
            # After a split, every word would get the space.
            add_prefix_space=bool(self._option("add_space_prefix")) and not splitting.pattern,
            use_regex=splitting.then_as_gpt2,
        )
        if splitting.pattern:
            words = pre_tokenizers.Split(Regex(splitting.pattern), "isolated")
            tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, to_bytes])
        else:
            tokenizer.pre_tokenizer = to_bytes
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer

    def _sentencepiece(
        self, vocabulary: dict[str, int], kinds: list[int]
    ) -> "tokenizers.Tokenizer":
        """SentencePiece joins the pair whose result scores highest, which ranks the merges."""
        from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

        scores = self._option("scores") or [0] * len(kinds)
        pieces = sorted(
            (-scores[i], i, piece) for piece, i in vocabulary.items() if kinds[i] == _NORMAL
        )
        merges = [
            (piece[:cut], piece[cut:])
            for _, _, piece in pieces
            for cut in range(min(len(piece) - 1, _LONGEST_PIECE), 0, -1)
            if piece[:cut] in vocabulary and piece[cut:] in vocabulary
        ]
        unknown = self.special_tokens().get("unk_token")
        tokenizer = Tokenizer(
            models.BPE(vocabulary, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True)
        )
        marking = [normalizers.Replace(" ", _SPACE)]
        unmarking = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        scheme = self._option("metaspace.prepend_scheme")
        if self._option("add_space_prefix", True) and scheme != "never":
            if scheme:
                tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(_SPACE, scheme, split=False)
            else:
                marking.insert(0, normalizers.Prepend(_SPACE))
            unmarking.append(decoders.Strip(" ", 1, 0))
        tokenizer.normalizer = normalizers.Sequence(marking)
        tokenizer.decoder = decoders.Sequence(unmarking)
        return tokenizer
