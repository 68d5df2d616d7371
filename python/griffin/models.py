"""Language models and text encoders from Hugging Face folders and GGUF files."""

import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, Unpack, get_args, overload

from . import _native
from ._batch import per_prompt, run_batch
from ._encoder import EncoderTexts
from ._engine import Engine, Update
from ._gguf import GgufText
from ._hub import find_model, find_tokenizer
from ._options import check_unicode, flag, real, wrong_type
from ._reply import Generation, Reply, Sampling, Streaming, check_keywords, count
from ._requests import Prompt, Requests, Tokens, check_chat_prompt
from ._types import Error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = [
    "BatchError",
    "CacheUsage",
    "Engine",
    "Generation",
    "Model",
    "Ranked",
    "Score",
    "Update",
    "load",
]

DTypeName: TypeAlias = Literal["float32", "float16", "bfloat16", "auto"]
SchemeName: TypeAlias = Literal["int8", "int4", "fp8"]
Messages: TypeAlias = str | Iterable[Mapping[str, Any]]


class Score(NamedTuple):
    log_likelihood: float
    is_greedy: bool  # Whether each token was the likeliest.
    log_probabilities: list[float]


class Ranked(NamedTuple):
    corpus_id: int  # The text's index, under its name in sentence-transformers.
    score: float


class CacheUsage(NamedTuple):
    bytes: int
    tokens: int  # That those bytes have room for.
    tokens_in_use: int
    reused_tokens: int  # Since the model was loaded, as is the next.
    preemptions: int


class BatchError(Error):
    """A request failed while it ran. `results` has what the others gave, and errors in between."""

    results: list[Any]


class Model:
    """A model's weights and KV cache on one device, from `load`.

    Calls from several threads take turns.
    """

    def __init__(self) -> None:
        raise TypeError("a Model comes from griffin.load")

    def _attach(self, native: _native.Model, folder: Path, gguf: GgufText | None) -> None:
        self._native = native
        info = native.info()
        self._requests = Requests(folder, info, gguf)
        self.model_type = info.model_type
        self.device = info.device
        self.dtype = info.dtype
        self.quantization = tuple(info.quantization)
        self.vocabulary_size = info.vocabulary_size
        self.max_context = info.max_context
        self.end_tokens = tuple(info.end_tokens)
        self.weight_bytes = info.weight_bytes
        self.cache_bytes = info.cache_bytes
        self.max_cache_tokens = info.max_cache_tokens
        self.embedding_size = info.embedding_size

    def __repr__(self) -> str:
        types = ", ".join((self.dtype, *self.quantization))
        return f"<griffin.Model: {self.model_type}, {types}, on {self.device}>"

    def cache_usage(self) -> CacheUsage:
        usage = self._native.cache_usage()
        return CacheUsage(*(getattr(usage, name) for name in CacheUsage._fields))

    def encode(self, text: str, *, chat: bool = False) -> list[int]:
        """With `chat`, the text is a user's message in the model's chat template.

        Whatever in a message looks like a control token stays text.
        """
        if not isinstance(text, str):
            raise wrong_type("text", text, "a str")
        return self.encode_chat(text) if chat else self._requests.ids("encode", text)

    def encode_chat(self, messages: Messages, **variables: object) -> list[int]:
        """A conversation up to the start of the next reply. The template gets the `variables`."""
        listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self._requests.tokenizer.encode_chat(listed, variables)

    def decode(self, tokens: Tokens) -> str:
        """Leaves out special tokens."""
        return self._requests.tokenizer.decode(self._requests.ids("decode", tokens))

    def logits(self, tokens: Prompt) -> "NDArray[np.float32]":
        """The scores of the token after each of `tokens`, as (tokens, vocabulary_size)."""
        return self._native.logits(self._requests.ids("logits", tokens))

    @overload
    def generate(
        self,
        prompt: Prompt,
        max_new_tokens: int = ...,
        *,
        details: Literal[True],
        chat: bool = ...,
        **settings: Unpack[Streaming],
    ) -> Generation: ...

    @overload
    def generate(
        self,
        prompt: str,
        max_new_tokens: int = ...,
        *,
        chat: bool = ...,
        **settings: Unpack[Streaming],
    ) -> str: ...

    @overload
    def generate(
        self, prompt: Tokens, max_new_tokens: int = ..., **settings: Unpack[Streaming]
    ) -> list[int]: ...

    def generate(
        self,
        prompt: Prompt,
        max_new_tokens: int = 256,
        *,
        details: bool = False,
        chat: bool = False,
        **settings: Unpack[Streaming],
    ) -> str | list[int] | Generation:
        """What follows the prompt: text for text, and token ids for ids.

        It ends at an end token, with the token that completes a string of `stop`, at
        `max_new_tokens`, or with a warning when the context is full. With `details` it returns a
        `Generation`, which says why, and has the tokens' log-probabilities.

        It takes the likeliest token, unless `temperature`, `top_k`, `top_p` or `min_p` is given;
        `seed` then makes it repeatable. These and `repetition_penalty` are as in transformers.
        `chat` is as in `encode`. `on_token` and `on_text` receive the result as it comes, the
        latter in whole characters. They may raise, but not run this model.
        """
        check_keywords("generate", settings, Streaming.__annotations__)
        check_chat_prompt("generate", prompt, chat)
        reply = self._requests.reply(
            "generate",
            prompt,
            max_new_tokens,
            settings,
            chat=chat,
            wants_text=settings.get("on_text") is not None,
            log_probabilities=bool(details),
        )
        result = self._complete(reply, settings)
        if not details:
            bare = isinstance(prompt, str) and not chat
            self._requests.warn_of_surprises("generate", {0: result}, bare)
        return _returned(result, prompt, details)

    @overload
    def chat(
        self,
        messages: Messages,
        max_new_tokens: int = ...,
        *,
        details: Literal[True],
        template_variables: Mapping[str, object] | None = ...,
        **settings: Unpack[Streaming],
    ) -> Generation: ...

    @overload
    def chat(
        self,
        messages: Messages,
        max_new_tokens: int = ...,
        *,
        template_variables: Mapping[str, object] | None = ...,
        **settings: Unpack[Streaming],
    ) -> str: ...

    def chat(
        self,
        messages: Messages,
        max_new_tokens: int = 1024,
        *,
        details: bool = False,
        template_variables: Mapping[str, object] | None = None,
        **settings: Unpack[Streaming],
    ) -> str | Generation:
        """The next reply to messages such as {"role": "user", "content": "Hi"}.

        The options are `generate`'s, but those of sampling default to the model's
        generation_config.json. Earlier turns that are still in the KV cache are not computed again.
        `template_variables` go to the chat template, as `tools` or `enable_thinking` do.
        """
        check_keywords("chat", settings, Streaming.__annotations__)
        reply = self._requests.reply(
            "chat",
            self.encode_chat(messages, **(template_variables or {})),
            max_new_tokens,
            self._requests.chat_settings(settings),
            chat=True,
            wants_text=True,
            log_probabilities=bool(details),
        )
        result = self._complete(reply, settings)
        if details:
            return result
        self._requests.warn_of_surprises("chat", {0: result}, bare=False)
        return result.text or ""

    def generate_batch(
        self,
        prompts: Iterable[Prompt],
        max_new_tokens: int | Sequence[int] = 256,
        *,
        details: bool = False,
        chat: bool = False,
        progress: bool | None = None,
        return_exceptions: bool = False,
        **settings: object,
    ) -> list[Any]:
        """What `generate` returns for each prompt, in order, from running them together.

        `max_new_tokens`, `seed` and each sampling option is one value for all, or a list with one
        for each. A progress bar is drawn on a terminal, unless `progress` says otherwise.

        A wrong request raises, with its index, before any work. One that fails while it runs raises
        a `BatchError` once the others are done. With `return_exceptions`, each has its error in
        place of its result.
        """
        check_keywords("generate_batch", settings, Sampling.__annotations__)
        listed = _listed("prompts", prompts)
        limits = per_prompt("max_new_tokens", max_new_tokens, len(listed))
        columns = {name: per_prompt(name, value, len(listed)) for name, value in settings.items()}

        def prepare(index: int, prompt: Prompt) -> Reply | Exception:
            name = f"generate_batch: request {index}"
            own: Any = {option: values[index] for option, values in columns.items()}
            try:
                check_chat_prompt(name, prompt, chat)
                return self._requests.reply(
                    name, prompt, limits[index], own, chat=chat, log_probabilities=bool(details)
                )
            except (Error, TypeError) as error:
                if not str(error).startswith(name):
                    error.args = (f"{name}: {error}",)
                if not return_exceptions:
                    raise
                return error

        if progress is None:
            progress = sys.stderr is not None and sys.stderr.isatty()
        replies = [prepare(index, prompt) for index, prompt in enumerate(listed)]
        outcomes = run_batch(self._native, replies, return_exceptions, progress)
        done = {i: result for i, result in enumerate(outcomes) if isinstance(result, Generation)}
        if not details:
            bare = not chat and all(isinstance(prompt, str) for prompt in listed)
            self._requests.warn_of_surprises("generate_batch", done, bare)
        results = [
            _returned(done[index], listed[index], details) if index in done else outcome
            for index, outcome in enumerate(outcomes)
        ]
        errors = [outcome for outcome in outcomes if isinstance(outcome, Error)]
        if errors and not return_exceptions:
            failure = BatchError(*errors[0].args, code=errors[0].code)
            failure.results = results
            raise failure
        return results

    def score(
        self,
        contexts: str | Iterable[Prompt],
        continuations: Iterable[Prompt | Sequence[Prompt]],
        *,
        details: bool = False,
    ) -> list[Any]:
        """The log-likelihood of continuations[i] after contexts[i], or after the one context.

        Where continuations[i] is a list of choices, result i is a list too. A context that several
        share is computed once. With `details`, a `Score` takes the place of each number.
        """
        items = _listed("continuations", continuations)
        starts = (
            [contexts] * len(items) if isinstance(contexts, str) else _listed("contexts", contexts)
        )
        if len(starts) != len(items):
            raise Error(f"score: there are {len(starts)} contexts for {len(items)} continuations")
        pairs: list[tuple[str, Prompt, Prompt]] = []
        for index, (start, item) in enumerate(zip(starts, items, strict=True)):
            name = f"score: request {index}"
            if _has_choices(item):
                pairs += [(f"{name}, choice {i}", start, end) for i, end in enumerate(item)]
            else:
                pairs.append((name, start, item))
        ids = [self._requests.pair(*pair) for pair in pairs]
        try:
            found = self._native.score(ids)
        except Error as error:  # The library counts each choice as a request.
            message = re.sub(r"^score: request (\d+)", lambda m: pairs[int(m[1])][0], str(error))
            error.args = (message,)
            raise
        scores: Iterator[Any] = (
            Score(s.log_likelihood, s.is_greedy, s.log_probabilities)
            if details
            else s.log_likelihood
            for s in found
        )
        return [
            [next(scores) for _ in item] if _has_choices(item) else next(scores) for item in items
        ]

    def embed(
        self, texts: str | Iterable[Prompt], *, prompt_name: str | None = None
    ) -> "NDArray[np.float32]":
        """An encoder's vectors, as (texts, embedding_size), or one vector for one str.

        Pooling, normalising, the length that a text is cut to, and the prompts that `prompt_name`
        picks from follow the folder's sentence-transformers files. Token ids are taken as they are.
        """
        listed: list[Any] = [texts] if isinstance(texts, str) else _listed("texts", texts)
        if self.embedding_size and listed and all(isinstance(text, str) for text in listed):
            prefix = self._encoder_texts.prefix("embed", prompt_name)
            ids = [text.ids for text in self._encoder_texts.encode("embed", listed, prefix)]
        elif self.embedding_size:
            if prompt_name and listed:
                raise Error("embed: prompt_name needs texts, since token ids are taken as they are")
            for index, text in enumerate(listed):
                if isinstance(text, str) != isinstance(listed[0], str):
                    raise wrong_type(f"embed: text {index}", text, "of the same kind as text 0")
            ids = [self._requests.ids(f"embed: text {i}", text) for i, text in enumerate(listed)]
        else:
            ids = []  # The library says why it cannot.
        vectors = self._native.embed(ids)
        if not (self._requests.folder / "modules.json").exists():
            warnings.warn(
                f"embed: {self._requests.folder} has no modules.json, so each vector is the mean "
                "of its tokens' states, and is not normalised",
                stacklevel=2,
            )
        return vectors.reshape(-1) if isinstance(texts, str) else vectors

    def rank(self, query: str, texts: Iterable[str]) -> list[Ranked]:
        """A cross-encoder's score for each text as an answer to the query, the best first."""
        self._native.rank([])  # It refuses any other model.
        check_unicode(query, "rank: the query")
        prefix = self._encoder_texts.prefix("rank", None)
        pairs = self._encoder_texts.encode("rank", _listed("texts", texts), prefix, query)
        has_types = self.model_type == "bert"  # As in transformers, RoBERTa gets none.
        ranking = self._native.rank([(p.ids, p.type_ids if has_types else []) for p in pairs])
        return [Ranked(ranked.index, ranked.score) for ranked in ranking]

    @cached_property
    def _encoder_texts(self) -> EncoderTexts:
        return EncoderTexts(self._requests.folder, self.model_type, self.max_context)

    def _complete(self, reply: Reply, settings: Streaming) -> Generation:
        on_token, on_text = settings.get("on_token"), settings.get("on_text")

        def show(piece: str) -> None:
            if piece and on_text is not None:
                on_text(piece)

        def receive(token: int) -> bool:
            if on_token is not None:
                on_token(token)
            show(reply.add(token))
            return reply.has_stopped

        streams = on_token is not None or on_text is not None or reply.stops
        generation = self._native.complete(
            reply.prompt, reply.options, receive if streams else None
        )
        result, last_piece = reply.result(generation)
        show(last_piece)
        return result


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    """A str would pass for a list of its letters."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise wrong_type(name, values, "a list")
    return list(values)


def _has_choices(item: object) -> bool:
    """As opposed to the ids of one continuation."""
    return isinstance(item, list | tuple) and any(
        isinstance(x, str | list | tuple) or getattr(x, "ndim", 0) > 0 for x in item
    )


def _returned(result: Generation, prompt: Prompt, details: bool) -> str | list[int] | Generation:
    if details:
        return result
    return (result.text or "") if isinstance(prompt, str) else result.tokens


def load(
    model: str | os.PathLike[str],
    *,
    device: str = "auto",
    dtype: DTypeName = "auto",
    quantize: SchemeName | None = None,
    fp8_activations: bool = False,
    max_context: int | None = None,
    revision: str | None = None,
    gguf_file: str | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    cache_share: float = 0.8,
    max_cache_tokens: int | None = None,
    max_batch: int = 256,
    reuse_prefixes: bool = True,
) -> Model:
    """Reads a Hugging Face folder, or else downloads the hub's model of that name and `revision`.

    `model` may also be a GGUF file, and `gguf_file` names one in a folder or on the hub. Its text
    goes through the vocabulary that it holds, unless `tokenizer` names a folder or a model.

    A quantised checkpoint keeps its values. `quantize` rounds those of any other as they are read.
    With "fp8", `fp8_activations` lets a Hopper GPU round the activations too.

    `device` is "auto", "cpu", "cuda" or "cuda:N". `dtype` is the weights' type, by default the
    checkpoint's own. A GPU computes in it, and the CPU in float32. A sequence may have
    `max_context` tokens, by default the model's own limit.

    The KV cache grows as needed, up to `cache_share` of the memory that the weights leave free, or
    else to `max_cache_tokens`. Up to `max_batch` requests run at once. With `reuse_prefixes`, a
    prompt uses the cached keys and values of any other that starts the same way.
    """
    if quantize not in (None, *get_args(SchemeName)):
        raise Error(f"load: quantize is {quantize!r}, but must be 'int8', 'int4', 'fp8' or None")
    if flag("fp8_activations", fp8_activations) and quantize != "fp8":
        raise Error("load: fp8_activations needs quantize='fp8'")
    texts = None if tokenizer is None else find_tokenizer(tokenizer)
    path = find_model(model, revision, gguf_file)
    gguf = None if os.path.lexists(path / "config.json") else GgufText(path)
    if texts and not gguf:
        raise Error(f"load: tokenizer is for a GGUF file, but {path} has a config.json")
    native = _native.load_model(
        os.fsencode(path),
        str(device),
        str(dtype).removeprefix("torch."),
        None if max_context is None else count(max_context),
        real("cache_share", cache_share),
        None if max_cache_tokens is None else count(max_cache_tokens),
        count(max_batch),
        flag("reuse_prefixes", reuse_prefixes),
        quantize,
        bool(fp8_activations),
    )
    loaded = Model.__new__(Model)
    loaded._attach(native, texts or path, gguf)
    return loaded
