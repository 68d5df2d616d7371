"""One request: its options, and the text and the result that its tokens make."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, SupportsIndex, TypeAlias, TypedDict, cast

from . import _native
from ._options import real, wrong_type
from ._text_stream import TextStream
from ._types import Error

FinishReason: TypeAlias = Literal[
    "end_token", "stop", "max_new_tokens", "context_full", "cancelled", "failed"
]

_LARGEST_COUNT = 2**63 - 1


@dataclass(frozen=True)
class Generation:
    """What `details=True` returns."""

    text: str | None  # None if the prompt was ids, and nothing else asked for text.
    tokens: list[int]
    log_probabilities: list[float]  # Under the model, before any sampling setting.
    finish_reason: FinishReason


class Sampling(TypedDict, total=False):
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None


class Streaming(Sampling, total=False):
    on_token: Callable[[int], object] | None
    on_text: Callable[[str], object] | None


def count(value: SupportsIndex) -> int:
    return max(-_LARGEST_COUNT, min(operator.index(value), _LARGEST_COUNT))


def check_keywords(operation: str, given: Iterable[str], known: Iterable[str]) -> None:
    if unknown := set(given) - set(known):
        raise TypeError(f"{operation}() got an unexpected keyword argument {min(unknown)!r}")


def native_options(
    max_new_tokens: int, settings: Sampling, end_tokens: list[int], log_probabilities: bool
) -> _native.GenerateOptions:
    options = _native.GenerateOptions()
    options.max_new_tokens = count(max_new_tokens)
    options.end_tokens = end_tokens
    options.log_probabilities = log_probabilities
    for name in ("temperature", "top_p", "min_p", "repetition_penalty"):
        if (number := settings.get(name)) is not None:
            setattr(options, name, real(name, cast("float", number)))
    if (top_k := settings.get("top_k")) is not None:
        options.top_k = count(top_k)
    if (seed := settings.get("seed")) is not None:
        options.seed = operator.index(seed) % 2**64
    return options


def stop_strings(operation: str, stop: str | Sequence[str] | None) -> list[str]:
    if stop is None:
        return []
    strings = list(stop) if isinstance(stop, Iterable) and not isinstance(stop, str) else [stop]
    for string in strings:
        if not isinstance(string, str):
            raise wrong_type("stop", string, "a str or a list of them")
        if not string:
            raise Error(f"{operation}: stop has an empty string, which every text holds")
    return strings


class Reply:
    """Takes a request's tokens, as they come or all at the end."""

    def __init__(
        self,
        prompt: list[int],
        options: _native.GenerateOptions,
        stream: TextStream | None,
        stops: list[str],
    ) -> None:
        self.prompt = prompt
        self.options = options
        self.stops = stops
        self.has_stopped = False
        self._stream = stream
        self._end_tokens = options.end_tokens
        self._pieces: list[str] = []
        self._tail = ""  # As much of the text as could start a stop string.
        self.tokens: list[int] = []  # Those that `add` has had.

    def add(self, token: int) -> str:
        """The characters that no later token can change."""
        self.tokens.append(token)
        if self._stream is None or token in self._end_tokens:
            return ""
        piece = self._stream.add(token)
        self._pieces.append(piece)
        if self.stops:
            # As in transformers, a stop string may spell a special token, which the text lacks.
            text = self._tail + (piece or self._stream.special_spelling(token))
            with_held = text + self._stream.finish()
            self.has_stopped = any(stop in with_held for stop in self.stops)
            self._tail = text[-max(map(len, self.stops)) :]
        return piece

    def rewind(self, tokens: int) -> None:
        """Goes back to when it had that many."""
        kept = self.tokens[:tokens]
        self.tokens, self._pieces, self._tail, self.has_stopped = [], [], "", False
        if self._stream is not None:
            self._stream.rewind()
        for token in kept:
            self.add(token)

    def finish(self, rest: Sequence[int] = ()) -> str:
        """The characters that were held back, and those of the tokens that `add` has not had."""
        if self._stream is None or not (self.tokens or rest):
            return ""
        self._stream.extend(token for token in rest if token not in self._end_tokens)
        self._pieces.append(self._stream.finish())
        return self._pieces[-1]

    def result(self, generation: _native.Generation) -> tuple[Generation, str]:
        """Also gives the last piece of the text."""
        tokens = generation.tokens
        last_piece = self.finish(tokens[len(self.tokens) :])
        reason = "stop" if self.has_stopped else cast("FinishReason", generation.finish_reason)
        text = None if self._stream is None else "".join(self._pieces)
        return Generation(text, tokens, generation.log_probabilities, reason), last_piece
