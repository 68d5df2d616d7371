"""From a caller's prompts to checked token ids, and from a request's end to what it returns."""

import operator
import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsIndex, TypeAlias

from . import _native
from ._extras import read_object
from ._gguf import GgufText
from ._reply import Generation, Reply, Sampling, native_options, stop_strings
from ._text import Tokenizer
from ._text_stream import TextStream
from ._types import Error, ErrorCode

Tokens: TypeAlias = Iterable[SupportsIndex]
Prompt: TypeAlias = str | Tokens

# What transformers samples with where generation_config.json is silent.
_SAMPLING_DEFAULTS = {"temperature": 1.0, "top_k": 50, "top_p": None, "min_p": None}


class Requests:
    """It reads a file of the model's folder only once a call needs it."""

    def __init__(self, folder: Path, info: _native.ModelInfo, gguf: GgufText | None) -> None:
        self.folder = folder
        self._gguf = gguf
        self.info = info

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.folder, self.info.model_type, self._gguf)

    def ids(self, operation: str, tokens: Prompt) -> list[int]:
        if isinstance(tokens, str):
            return self.tokenizer.encode(tokens, operation)
        # An array's elements are slow to fetch one by one, from a GPU above all.
        values: Any = tokens.tolist() if hasattr(tokens, "tolist") else tokens
        if isinstance(values, bytes | bytearray) or not isinstance(values, Iterable):
            raise TypeError(f"{operation}: expected text or token ids, not {type(values).__name__}")
        ids = list(values)
        size = self.info.vocabulary_size
        if set(map(type, ids)) == {int} and min(ids) >= 0 and max(ids) < size:
            return ids
        for index, value in enumerate(ids):
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise TypeError(
                    f"{operation}: the token at index {index} is a {type(value).__name__}, "
                    "but the tokens must be one flat sequence of integers"
                )
            ids[index] = operator.index(value)
            if not 0 <= ids[index] < size:
                raise Error(
                    f"{operation}: token {value} at index {index} is outside the vocabulary of "
                    f"{size}"
                )
        return ids

    def pair(self, operation: str, context: Prompt, end: Prompt) -> tuple[list[int], list[int]]:
        if isinstance(context, str) and isinstance(end, str):
            return self.tokenizer.encode_pair(context, end, operation)
        if isinstance(context, str) or isinstance(end, str):
            raise TypeError(
                f"{operation}: a context and its continuation are both text or both ids"
            )
        return self.ids(operation, context), self.ids(operation, end)

    def reply(
        self,
        operation: str,
        prompt: Prompt,
        max_new_tokens: int,
        settings: Sampling,
        *,
        chat: bool,
        wants_text: bool = False,
        log_probabilities: bool = False,
    ) -> Reply:
        """With `chat`, a text is a user's message, and ids are a whole conversation."""
        if chat and isinstance(prompt, str):
            ids = self.tokenizer.encode_chat([{"role": "user", "content": prompt}], {})
        else:
            ids = self.ids(operation, prompt)
        stops = stop_strings(operation, settings.get("stop"))
        stream = None
        if wants_text or stops or isinstance(prompt, str):
            # A reply is a text of its own, so it does not take a space from following the prompt.
            stream = TextStream(self.tokenizer, [] if chat else ids)
        # A tuned model often names the end of its turn in the tokenizer's settings alone.
        end_tokens = [*self.info.end_tokens, *(self.tokenizer.end_tokens if chat else ())]
        options = native_options(max_new_tokens, settings, end_tokens, log_probabilities)
        return Reply(ids, options, stream, stops)

    def chat_settings(self, given: Sampling) -> Sampling:
        """Those of generation_config.json, where the caller gives none."""
        path = self.folder / "generation_config.json"
        config = read_object(path)
        if self._gguf and not config:
            path, config = self._gguf.path, self._gguf.generation_config()
        chosen = {name: value for name, value in given.items() if value is not None}
        defaults: dict[str, Any] = {"repetition_penalty": None}
        if config.get("do_sample") or chosen.keys() & _SAMPLING_DEFAULTS.keys():
            defaults |= _SAMPLING_DEFAULTS
        settings: Any = {name: config.get(name, value) for name, value in defaults.items()}
        for name, value in settings.items():
            if value is not None and type(value) not in (
                (int,) if name == "top_k" else (int, float)
            ):
                raise Error(
                    f"{path}: {name} is {value!r:.100}, but must be a number",
                    code=ErrorCode.INVALID_DATA,
                )
        merged: Sampling = settings | chosen
        return merged

    def warn_of_surprises(self, operation: str, results: dict[int, Generation], bare: bool) -> None:
        """For a caller who does not see why a text ended. `bare` prompts had no chat template."""

        def warn(indices: list[int], message: str) -> None:
            which = f"request {indices[0]}: " if len(results) > 1 else ""
            more = f" (and {len(indices) - 1} more)" if len(indices) > 1 else ""
            warnings.warn(f"{operation}: {which}{message}{more}", stacklevel=4)

        ends = sorted(results.items())
        if cut := [i for i, result in ends if result.finish_reason == "context_full"]:
            context = self.info.max_context
            warn(cut, f"the text was cut short, since the context of {context} tokens is full")
        silent = [
            i
            for i, result in ends
            if result.finish_reason == "end_token" and result.text is not None
            if not result.text.strip()
        ]
        if bare and silent and self.tokenizer.has_chat_template:
            warn(
                silent,
                "the model wrote nothing. It is tuned to chat, so try model.chat, chat=True, "
                "or --chat in griffin-generate",
            )


def check_chat_prompt(operation: str, prompt: Prompt, chat: bool) -> None:
    if chat and not isinstance(prompt, str):
        raise Error(f"{operation}: chat needs a prompt that is text")


def error_of(outcome: _native.Generation | _native.Update) -> Error | None:
    return Error(outcome.error[0], code=outcome.error[1]) if outcome.error else None
