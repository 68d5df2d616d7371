"""Continuous batching, for a caller whose requests come and go."""

import threading
from typing import TYPE_CHECKING, NamedTuple, Unpack, cast

from . import _native
from ._options import integer
from ._reply import FinishReason, Reply, Sampling, check_keywords
from ._requests import Prompt, error_of
from ._types import Error

if TYPE_CHECKING:
    from .models import Model


class Update(NamedTuple):
    """A request's new token, or its end, or both."""

    request: int
    token: int | None
    text: str  # The new characters, if the prompt was text or a chat, or there are stop strings.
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
        """Returns the request's number, or raises if it is bad. The options are `generate`'s.

        With `chat`, token ids are a whole conversation, as from `encode_chat`.
        """
        check_keywords("add", settings, Sampling.__annotations__)
        reply = self._requests.reply(
            "add",
            prompt,
            max_new_tokens,
            settings,
            chat=chat,
            wants_text=chat,
            log_probabilities=bool(log_probabilities),
        )
        with self._lock:
            request = self._native.add(reply.prompt, reply.options)
            self._replies[request] = reply
        return request

    def cancel(self, request: int) -> None:
        """The next step reports its end. A request that has ended already is left as it is."""
        self._native.cancel(integer("request", request))

    def step(self) -> list[Update]:
        """Runs the model once, unless there is news already. It may return none."""
        if not self._news:
            self._native.step(self._news)
        with self._lock:
            # Ctrl-C may come at any line, so nothing is given up until all the news has been read.
            news = self._news.copy()
            read = len(news)
            replies = {u.request: r for u in news if (r := self._replies.get(u.request))}
            marks = [(reply, len(reply.tokens)) for reply in replies.values()]
            try:
                # A request that a stop string has ended may still have news.
                updates = [self._read(u, replies) for u in news if u.request in replies]
                left = self._without([u.request for u in updates if u.finish_reason])
            except BaseException:
                for reply, tokens in marks:
                    reply.rewind(tokens)
                raise
            self._replies = left
            del self._news[:read]
        return updates

    def _without(self, ended: list[int]) -> dict[int, Reply]:
        left = self._replies.copy() if ended else self._replies
        for request in ended:
            del left[request]
        return left

    def _read(self, update: _native.Update, replies: dict[int, Reply]) -> Update:
        request, token = update.request, update.token
        reply = replies[request]
        text = "" if token is None else reply.add(token)
        reason = "stop" if reply.has_stopped else cast("FinishReason | None", update.finish_reason)
        if reason is not None:
            text += reply.finish()
            del replies[request]
        if reply.has_stopped:
            self._native.cancel(request)
        return Update(request, token, text, update.log_probability, reason, error_of(update))
