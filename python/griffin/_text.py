"""Between text and a model's tokens."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._chat import ChatEncoder, ChatTemplate, checked_messages
from ._extras import import_extra, read_object
from ._gguf import GgufText
from ._options import check_unicode
from ._types import Error, ErrorCode

if TYPE_CHECKING:
    import tokenizers

# How the two kinds of vocabulary write a space.
_SPACES = ("\N{LOWER ONE EIGHTH BLOCK}", "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}")
_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
# The tokens that transformers' tokenizer classes have where the settings name none.
_END_OF_TEXT = "<|endoftext|>"
_DEFAULT_TOKENS = {
    "gpt2": dict.fromkeys(("bos_token", "eos_token", "unk_token"), _END_OF_TEXT),
    "llama": {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    "qwen2": dict.fromkeys(("eos_token", "pad_token", "unk_token"), _END_OF_TEXT),
}


def _content(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else str(token["content"])


def _read_settings(folder: Path) -> dict[str, Any]:
    """As in transformers, the map wins only over a config that is too old to list its tokens."""
    config = read_object(folder / "tokenizer_config.json")
    special = read_object(folder / "special_tokens_map.json")
    return special | config if "added_tokens_decoder" in config else config | special


class Tokenizer:
    """tokenizer.json, with what the settings beside it add.

    For a GGUF model, `folder` is the one that the caller named, or else the GGUF file's own path.
    """

    def __init__(self, folder: Path, model_type: str, gguf: GgufText | None = None) -> None:
        own = gguf if gguf and gguf.path == folder else None
        if not own and not (folder / "tokenizer.json").is_file():
            raise Error(f"{folder} has no tokenizer.json, so the model takes only token ids")
        self._folder = folder
        self._package = import_extra("tokenizers", "Text")
        if not self._package.__version__.startswith("0."):  # Version 1 has another interface.
            raise Error(
                f"Text needs tokenizers below version 1, and not {self._package.__version__}. "
                "Install it with: pip install 'griffin-kernels[models]'"
            )
        self._tokenizer: Any
        self._settings = {} if own else _read_settings(folder)
        self._template_file = None if self.has_chat_template else gguf
        if self._template_file:
            self._settings["chat_template"] = self._template_file.chat_template
        try:
            if own:
                self._tokenizer, self._special_tokens = own.tokenizer(), own.special_tokens()
            else:
                self._read_files(model_type)
        except Exception as error:  # The package raises nothing more specific.
            code = error.code if own and isinstance(error, Error) else ErrorCode.INVALID_DATA
            raise Error(f"cannot read the tokenizer in {folder}: {error}", code=code) from error

    def _read_files(self, model_type: str) -> None:
        text = (self._folder / "tokenizer.json").read_text("utf-8-sig")
        self._tokenizer = self._package.Tokenizer.from_str(text)
        # A file may keep these from training. They would silently change a prompt.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        if (split := self._settings.get("split_special_tokens")) is not None:
            self._tokenizer.encode_special_tokens = split
        self._set_prefix_space()
        self._set_lower_case()
        self._add_numbered_tokens()
        self._add_default_tokens(model_type)
        self._special_tokens = self._add_special_tokens()

    def _set_prefix_space(self) -> None:
        wanted = self._settings.get("add_prefix_space")
        if wanted is None:
            return
        if isinstance(self._tokenizer.pre_tokenizer, self._package.pre_tokenizers.ByteLevel):
            self._tokenizer.pre_tokenizer.add_prefix_space = wanted
            return
        first = self._tokenizer.encode("a", add_special_tokens=False).tokens[0]
        if wanted != first.startswith(_SPACES):
            raise Error(f"add_prefix_space is {wanted}, but tokenizer.json does the opposite")

    def _set_lower_case(self) -> None:
        normalizer, wanted = self._tokenizer.normalizer, self._settings.get("do_lower_case")
        if wanted is not None and isinstance(normalizer, self._package.normalizers.BertNormalizer):
            normalizer.lowercase = wanted

    def _add_numbered_tokens(self) -> None:
        tokens = self._settings.get("added_tokens_decoder") or {}
        for number in sorted(tokens, key=int):
            flags = {flag: on for flag, on in tokens[number].items() if flag in _TOKEN_FLAGS}
            content = _content(tokens[number])
            self._tokenizer.add_tokens([self._package.AddedToken(content, **flags)])
            if self._tokenizer.token_to_id(content) != int(number):
                raise Error(f"added_tokens_decoder and tokenizer.json differ on token {number}")

    def _add_special_tokens(self) -> dict[str, str]:
        """Returns those that have a name, such as bos_token."""
        named = {
            name: _content(token)
            for name, token in self._settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        contents = list(named.values())
        for key in ("additional_special_tokens", "extra_special_tokens"):
            tokens = self._settings.get(key) or []
            if not isinstance(tokens, list | dict):
                raise Error(f"{key} is not a list")
            contents += map(_content, tokens.values() if isinstance(tokens, dict) else tokens)
        known = {token.content for token in self._tokenizer.get_added_tokens_decoder().values()}
        self._tokenizer.add_special_tokens([text for text in contents if text not in known])
        return named

    def _add_default_tokens(self, model_type: str) -> None:
        """They come from the tokenizer's class, or if that is not named, from the model's."""
        kind = str(self._settings.get("tokenizer_class") or model_type).lower()
        defaults = _DEFAULT_TOKENS.get(kind.partition("tokenizer")[0], {})
        for name, text in defaults.items():
            if self._tokenizer.token_to_id(text) is not None:
                self._settings.setdefault(name, text)

    @cached_property
    def _chat(self) -> ChatEncoder:
        if self._template_file:
            self._template_file.check_chat_template()
        template = ChatTemplate(self._folder, self._settings, self._special_tokens)
        return ChatEncoder(template, self._tokenizer)

    @property
    def has_chat_template(self) -> bool:
        in_file = os.path.lexists(self._folder / "chat_template.jinja")
        return in_file or bool(self._settings.get("chat_template"))

    @property
    def size(self) -> int:
        return int(self._tokenizer.get_vocab_size(with_added_tokens=False))

    @property
    def end_tokens(self) -> list[int]:
        """The eos_token of the settings, if they name one."""
        text = self._special_tokens.get("eos_token")
        return [self.token(text)] if text else []

    def spelling(self, token: int) -> str:
        """How the vocabulary writes a token, or nothing if it lacks it."""
        return str(self._tokenizer.id_to_token(token) or "")

    def token(self, spelling: str) -> int:
        return int(self._tokenizer.token_to_id(spelling))

    def encode(self, text: str, operation: str) -> list[int]:
        check_unicode(text, f"{operation}: the text")
        return list(self._tokenizer.encode(text).ids)

    def encode_chat(
        self, messages: Iterable[Mapping[str, Any]], variables: Mapping[str, object]
    ) -> list[int]:
        ids = self._chat.encode(checked_messages(messages), variables)
        # llama.cpp adds the start token itself, so some exporters take it out of the template.
        start = self._template_file.added("bos") if self._template_file else []
        return ids if ids[:1] == start else start + ids

    def encode_pair(self, context: str, end: str, operation: str) -> tuple[list[int], list[int]]:
        """As in lm-evaluation-harness, the two are split as one text.

        The spaces that end a context go to its continuation, and so does a token that spans both.
        """
        whole = self._encode_unended(context + end, operation)
        alone = self._encode_unended(context.rstrip(), operation) if end else whole
        shared = sum(1 for _ in takewhile(bool, map(operator.eq, whole, alone)))
        if shared > 0:
            return whole[:shared], whole[shared:]
        start = self._special_tokens.get("bos_token") or self._special_tokens.get("eos_token")
        return [self.token(start)] if start else [], whole

    def _encode_unended(self, text: str, operation: str) -> list[int]:
        """Without the end token that some tokenizers put after every text."""
        check_unicode(text, f"{operation}: the text")
        encoding = self._tokenizer.encode(text)
        ids, is_added = list(encoding.ids), encoding.special_tokens_mask
        while len(ids) > 1 and is_added[len(ids) - 1]:
            ids.pop()
        return ids

    def for_plain_text(self, max_length: int) -> "tokenizers.Tokenizer":
        """Gives up the tokenizer, set to cut texts and to find no special token in them."""
        tokenizer = self._tokenizer
        if isinstance(tokenizer.model, self._package.models.Unigram):
            # Its vocabulary has them as pieces too. No word can match a piece with a space in it.
            described = json.loads(tokenizer.to_str())
            special = {token["content"] for token in described["added_tokens"] if token["special"]}
            pieces = [
                (f"{piece} " if piece in special else piece, score)
                for piece, score in described["model"]["vocab"]
            ]
            unknown, by_byte = described["model"]["unk_id"], described["model"]["byte_fallback"]
            tokenizer.model = self._package.models.Unigram(pieces, unknown, by_byte)
        tokenizer.encode_special_tokens = True
        cuts_start = self._settings.get("truncation_side") == "left"
        tokenizer.enable_truncation(max_length, direction="left" if cuts_start else "right")
        return tokenizer

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens))
