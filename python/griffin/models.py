"""Language models from Hugging Face folders: GPT-2, Llama, Mistral and Qwen2."""

import operator
import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    Unpack,
    overload,
)

from . import _native
from ._hub import find_folder
from ._options import wrong_type
from ._text import Tokenizer
from ._text_stream import TextStream
from ._types import Error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["Model", "load"]

Tokens: TypeAlias = Iterable[SupportsIndex]
DTypeName: TypeAlias = Literal["float32", "float16", "bfloat16", "auto"]

_LARGEST_COUNT = 2**63 - 1


class _Options(TypedDict, total=False):
    temperature: float | None
    top_p: float | None
    seed: int | None
    chat: bool
    on_token: Callable[[int], object] | None
    on_text: Callable[[str], object] | None


class Model:
    """A model's weights and KV cache on one device, from `load`.

    Each call starts from an empty KV cache. Calls from several threads take turns.
    """

    def __init__(self) -> None:
        raise TypeError("a Model comes from griffin.load")

    def _attach(self, native: _native.Model, folder: Path) -> None:
        self._native = native
        self._folder = folder
        info = native.info()
        self.model_type = info.model_type
        self.device = info.device
        self.dtype = info.dtype
        self.vocabulary_size = info.vocabulary_size
        self.max_context = info.max_context
        self.end_tokens = tuple(info.end_tokens)
        self.weight_bytes = info.weight_bytes
        self.cache_bytes = info.cache_bytes

    def __repr__(self) -> str:
        return f"<griffin.Model: {self.model_type}, {self.dtype}, on {self.device}>"

    def encode(self, text: str, *, chat: bool = False) -> list[int]:
        """With `chat`, the text is a user's message in the model's chat template.

        Whatever in a message looks like a control token stays text.
        """
        if not isinstance(text, str):
            raise wrong_type("text", text, "a str")
        return self._tokenizer.encode(text, chat)

    def decode(self, tokens: Tokens) -> str:
        """Leaves out special tokens."""
        return self._tokenizer.decode(self._ids("decode", tokens))

    def logits(self, tokens: str | Tokens) -> "NDArray[np.float32]":
        """The scores of the token after each of `tokens`, as (tokens, vocabulary_size)."""
        return self._native.logits(self._ids("logits", tokens))

    @overload
    def generate(self, prompt: str, max_new_tokens: int = ..., **_: Unpack[_Options]) -> str: ...

    @overload
    def generate(
        self, prompt: Tokens, max_new_tokens: int = ..., **_: Unpack[_Options]
    ) -> list[int]: ...

    def generate(
        self,
        prompt: str | Tokens,
        max_new_tokens: int = 256,
        *,
        temperature: float | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        chat: bool = False,
        on_token: Callable[[int], object] | None = None,
        on_text: Callable[[str], object] | None = None,
    ) -> str | list[int]:
        """What follows the prompt: text for text, and token ids for ids.

        It stops at an end token, at `max_new_tokens`, or when the context is full. It takes the
        likeliest token, unless `temperature` or `top_p` is given; `seed` then makes it repeatable.
        `chat` is as in `encode`. `on_token` and `on_text` receive the result as it comes, the
        latter in whole characters. They may raise, but not run this model.
        """
        if isinstance(prompt, str):
            ids = self.encode(prompt, chat=chat)
        elif chat:
            raise Error("generate: chat needs a prompt that is text")
        else:
            ids = self._ids("generate", prompt)
        wants_text = isinstance(prompt, str) or on_text is not None
        # A reply is a text of its own, so it does not take a space from following the prompt.
        stream = TextStream(self._tokenizer, [] if chat else ids) if wants_text else None
        end_tokens = self._end_tokens(chat)
        pieces = []

        def show(piece: str) -> None:
            pieces.append(piece)
            if piece and on_text is not None:
                on_text(piece)

        def receive(token: int) -> None:
            if on_token is not None:
                on_token(token)
            if stream is not None and token not in end_tokens:
                show(stream.add(token))

        tokens = self._native.generate(
            ids,
            _count(max_new_tokens),
            None if temperature is None else float(temperature),
            None if top_p is None else float(top_p),
            None if seed is None else operator.index(seed) % 2**64,
            end_tokens,
            receive,
        )
        if stream is not None and tokens:
            show(stream.finish())
        return "".join(pieces) if isinstance(prompt, str) else tokens

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._folder, self.model_type)

    def _end_tokens(self, chat: bool) -> list[int]:
        """A tuned model often names the end of its turn in the tokenizer's settings alone."""
        return [*self.end_tokens, *(self._tokenizer.end_tokens if chat else ())]

    def _ids(self, operation: str, tokens: str | Tokens) -> list[int]:
        if isinstance(tokens, str):
            return self.encode(tokens)
        # An array's elements are slow to fetch one by one, from a GPU above all.
        values: Any = tokens.tolist() if hasattr(tokens, "tolist") else tokens
        if isinstance(values, bytes | bytearray) or not isinstance(values, Iterable):
            raise TypeError(f"{operation}: expected text or token ids, not {type(values).__name__}")
        ids = []
        for index, value in enumerate(values):
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise TypeError(
                    f"{operation}: the token at index {index} is a {type(value).__name__}, "
                    "but the tokens must be one flat sequence of integers"
                )
            ids.append(operator.index(value))
            if not 0 <= ids[-1] < self.vocabulary_size:
                raise Error(
                    f"{operation}: token {value} at index {index} is outside the vocabulary of "
                    f"{self.vocabulary_size}"
                )
        return ids


def _count(value: SupportsIndex) -> int:
    return max(-_LARGEST_COUNT, min(operator.index(value), _LARGEST_COUNT))


def load(
    model: str | os.PathLike[str],
    *,
    device: str = "auto",
    dtype: DTypeName = "float32",
    max_context: int | None = None,
    revision: str | None = None,
) -> Model:
    """Reads a Hugging Face folder, or else downloads the hub's model of that name and `revision`.

    `device` is "auto", "cpu", "cuda" or "cuda:N". A `dtype` of "auto" is the checkpoint's own. The
    KV cache holds `max_context` tokens: by default the model's limit, or 4096 if that is less.
    """
    folder = find_folder(model, revision)
    native = _native.load_model(
        os.fsencode(folder),
        str(device),
        str(dtype).removeprefix("torch."),
        None if max_context is None else _count(max_context),
    )
    loaded = Model.__new__(Model)
    loaded._attach(native, folder)
    return loaded
