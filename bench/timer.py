"""The clock and the method of every benchmark that is written in Python."""

import statistics
import time
import timeit
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

Result = TypeVar("Result")

# Does some work, and returns the seconds that it took by the host's clock or by a GPU's.
Timer: TypeAlias = Callable[[], float]


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result of one call, and its seconds."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def host_timer(work: Callable[[], object], calls: int = 1) -> Timer:
    """Gives the mean of that many calls, with the garbage collector off."""
    timer = timeit.Timer(work)
    return lambda: timer.timeit(calls) / calls


def medians(timers: Sequence[Timer], rounds: int, warm_up_rounds: int = 1) -> list[float]:
    """The timers take turns, so that they meet the same noise.

    Every other round runs backwards, so that none always inherits the same rival's clock or cache.
    """
    turns: list[tuple[Timer, list[float]]] = [(timer, []) for timer in timers]
    for index in range(warm_up_rounds + rounds):
        for timer, times in reversed(turns) if index % 2 else turns:
            times.append(timer())
    return [statistics.median(times[warm_up_rounds:]) for _, times in turns]
