"""Many prompts in one call."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from . import _native
from ._reply import Generation, Reply
from ._requests import error_of
from ._types import Error, ErrorCode

_BAR_WIDTH = 24
_SECONDS_BETWEEN_DRAWINGS = 0.1


class ProgressBar:
    """On standard error."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = self._tokens = 0
        self._start = self._drawn = time.monotonic()
        self._draw()

    def advance(self, tokens: int) -> None:
        self._done += 1
        self._tokens += tokens
        if time.monotonic() - self._drawn >= _SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def close(self) -> None:
        self._draw(end="\n")

    def _draw(self, end: str = "") -> None:
        self._drawn = time.monotonic()
        bar = "#" * (_BAR_WIDTH * self._done // self._total)
        rate = self._tokens / (self._drawn - self._start) if self._tokens else 0
        line = f"\r[{bar:{_BAR_WIDTH}}] {self._done}/{self._total}, {rate:7.0f} new tokens/s"
        print(line, end=end, file=sys.stderr, flush=True)


def per_prompt(name: str, value: Any, prompts: int) -> list[Any]:  # noqa: ANN401
    """An option is one value for all, or a list. That of `stop` is always for all."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if name == "stop" or not isinstance(value, Sequence) or isinstance(value, str):
        return [value] * prompts
    if len(value) != prompts:
        raise Error(f"generate_batch: {name} has {len(value)} values for {prompts} prompts")
    return list(value)


def stopper(reply: Reply) -> Callable[[int], bool]:
    def receive(token: int) -> bool:
        reply.add(token)
        return reply.has_stopped

    return receive


def run_batch(
    model: _native.Model, replies: list[Reply | Exception], keep_going: bool, progress: bool
) -> list[Generation | Exception]:
    """Unless `keep_going`, a wrong request raises before any work."""
    results: dict[int, Generation | Exception] = {}
    bar = ProgressBar(len(replies)) if progress and replies else None

    def finish(index: int, generation: _native.Generation) -> None:
        reply, error = replies[index], error_of(generation)
        if isinstance(reply, Exception):
            results[index] = reply
        elif error is None:
            results[index] = reply.result(generation)[0]
        elif keep_going or error.code != ErrorCode.INVALID_ARGUMENT:
            results[index] = error
        else:
            raise error
        if bar is not None:
            bar.advance(len(generation.tokens))

    # One that has failed already keeps its place, as an empty prompt, so that the indices hold.
    usable = [reply if isinstance(reply, Reply) else None for reply in replies]
    try:
        model.generate_batch(
            [reply.prompt if reply else [] for reply in usable],
            [reply.options if reply else _native.GenerateOptions() for reply in usable],
            {i: stopper(reply) for i, reply in enumerate(usable) if reply and reply.stops},
            finish,
        )
    finally:
        if bar is not None:
            bar.close()
    return [results[index] for index in range(len(replies))]
