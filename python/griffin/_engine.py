"""Continuous batching, for a caller whose requests come and go."""

import threading
from typing import TYPE_CHECKING, NamedTuple, Unpack, cast

from . import _native
from ._options import integer
from ._reply import FinishReason, Reply, Sampling, check_keywords
from ._requests import Prompt, check_chat_prompt, error_of
from ._types import Error

if TYPE_CHECKING:
    from .models import Model


class Update(NamedTuple):
    """A request's new token, or its end, or both."""

    request: int
    token: int | None
    text: str  # The new characters, if the prompt was text or there are stop strings.
    log_probability: float | None
    finish_reason: FinishReason | None
    error: Error | None  # Why it failed.


class Engine:
    """Requests join and leave between steps, and share the model's KV cache.

    Any thread may add or cancel while one steps. `len` counts the requests that have not ended.
    """

    def __init__(self, model: "Model") -> None:
        self._requests = model._requests
        self._native = _native.Engine(model._native)
        self._lock = threading.Lock()
        self._replies: dict[int, Reply] = {}
        self._news: list[_native.Update] = []

    def __len__(self) -> int:
        return len(self._replies)

    def add(
        self,
        prompt: Prompt,
        max_new_tokens: int = 256,
        *,
        chat: bool = False,
        log_probabilities: bool = False,
        **settings: Unpack[Sampling],
    ) -> int:
        """Returns the request's number, or raises if it is bad. The options are `generate`'s."""
        check_keywords("add", settings, Sampling.__annotations__)
        check_chat_prompt("add", prompt, chat)
        reply = self._requests.reply(
            "add",
            prompt,
            max_new_tokens,
            settings,
            chat=chat,
            log_probabilities=bool(log_probabilities),
        )
        with self._lock:
            request = self._native.add(reply.prompt, reply.options)
            self._replies[request] = reply
        return request

    def cancel(self, request: int) -> None:
        """The next step reports its end. A request that has ended already is left as it is."""
        with self._lock:
            self._native.cancel(integer("request", request))

    def step(self) -> list[Update]:
        """Runs the model once, unless there is news already. It may return none."""
        if not self._news:
            self._native.step(self._news)
        with self._lock:
            news = self._news.copy()
            del self._news[: len(news)]
            # A request that a stop string has ended may still have news.
            return [self._read(update) for update in news if update.request in self._replies]

    def _read(self, update: _native.Update) -> Update:
        request, token = update.request, update.token
        reply = self._replies[request]
        text = "" if token is None else reply.add(token)
        reason = "stop" if reply.has_stopped else cast("FinishReason | None", update.finish_reason)
        if reason is not None:
            text += reply.finish()
            del self._replies[request]
        if reply.has_stopped:
            self._native.cancel(request)
        return Update(request, token, text, update.log_probability, reason, error_of(update))
