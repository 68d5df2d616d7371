"""Signals in the middle of a call. They follow CPU time, so a busy machine does not move them."""

import gc
import signal
from contextlib import contextmanager

import pytest


@contextmanager
def signalled(handler, cpu_seconds=0.05):
    gc.disable()  # Python drops an exception that a handler raises within a finaliser.
    before = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
        gc.enable()


def interrupted(call, cpu_seconds=0.05):
    """Python raises after a call that ran to its end too, so check that this one did not."""
    with pytest.raises(KeyboardInterrupt), signalled(signal.default_int_handler, cpu_seconds):
        call()
