"""Decodes a model's tokens as they come."""

import codecs
import re
from collections.abc import Iterable
from itertools import chain, islice

from ._text import Tokenizer

_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
# A vocabulary with byte fallback, like Llama 2's, has these for the characters that it lacks.
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
# A byte-level vocabulary, like GPT-2's, spells each byte with a printable letter.
_PRINTABLE = (*range(33, 127), *range(161, 173), *range(174, 256))
_UNPRINTABLE = (byte for byte in range(256) if byte not in _PRINTABLE)
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE}
_BYTE_OF |= {chr(256 + index): byte for index, byte in enumerate(_UNPRINTABLE)}


class TextStream:
    """The pieces add up to what `decode` gives for the tokens, where they follow `prompt`.

    A token's text depends on the tokens before it, without which it may lose its space, and on
    those after it, which may complete its last character.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: list[int]) -> None:
        self._tokenizer = tokenizer
        self._tokens: list[int] = []
        self._shown = 0
        # An unfinished character has at most three bytes.
        if tail := list(islice(filter(self._has_text, reversed(prompt)), 3)):
            # Any token of whole characters can stand for the prompt: it only has to come first.
            candidates = chain(reversed(prompt), range(tokenizer.size))
            self._restart(next(filter(self._is_whole, candidates), tail[0]))
            self._tokens += self._unfinished_character(tail[::-1])
        self._start = tuple(self._tokens), self._shown

    def rewind(self) -> None:
        """Goes back to the end of the prompt."""
        self._tokens, self._shown = list(self._start[0]), self._start[1]

    def special_spelling(self, token: int) -> str:
        """Empty unless the token is special."""
        return "" if self._has_text(token) else self._tokenizer.spelling(token)

    def add(self, token: int) -> str:
        """The characters that no later token can change."""
        if not self._has_text(token):
            return ""
        self._tokens.append(token)
        if _BYTE_TOKEN.fullmatch(self._tokenizer.spelling(token)):
            return ""  # One bad byte turns a whole run of these into U+FFFD, so wait for its end.
        text = self._tokenizer.decode(self._tokens)
        piece = text.rstrip(_REPLACEMENT)[self._shown :]
        self._shown += len(piece)
        if not text.endswith(_REPLACEMENT):
            self._restart(token)
        return piece

    def extend(self, tokens: Iterable[int]) -> None:
        """Faster than `add`, but all their characters are held back."""
        self._tokens += tokens

    def finish(self) -> str:
        """The characters that are held back."""
        return self._tokenizer.decode(self._tokens)[self._shown :]

    def _restart(self, token: int) -> None:
        self._tokens = [token]
        self._shown = len(self._tokenizer.decode(self._tokens))

    def _has_text(self, token: int) -> bool:
        """A special token has none. It is decoded twice, since a first space may be dropped."""
        return bool(self._tokenizer.decode([token, token]))

    def _is_whole(self, token: int) -> bool:
        return (
            self._has_text(token)
            and not _BYTE_TOKEN.fullmatch(self._tokenizer.spelling(token))
            and _REPLACEMENT not in self._tokenizer.decode([token])
        )

    def _unfinished_character(self, tokens: list[int]) -> list[int]:
        """A token for each byte of the character that `tokens` end inside, if they do."""
        units: list[tuple[int, str]] = []  # A byte, and the spelling of its own token.
        for token in tokens:
            spelling = self._tokenizer.spelling(token)
            if match := _BYTE_TOKEN.fullmatch(spelling):
                units.append((int(match[1], 16), spelling))
            elif self._is_whole(token) or _REPLACEMENT in spelling:
                units = []
            else:
                units += [(_BYTE_OF[letter], letter) for letter in spelling]
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        decoder.decode(bytes(byte for byte, _ in units))
        whole = len(units) - len(decoder.getstate()[0])
        return [self._tokenizer.token(spelling) for _, spelling in units[whole:]]
