"""Lets Ctrl-C end a call that is waiting in libkcache.

While libkcache waits, it calls a callback, and Python runs its signal handlers during that call.
The callback must catch any exception from a handler, or ctypes would print it and carry on. An
ordinary function can be interrupted on entry, before it reaches its `try`. A generator, by
contrast, resumes inside its `try`. So the callback is a chain of C functions that ends by resuming
this thread's generator.
"""

from __future__ import annotations

import ctypes
import operator
import threading
from collections.abc import Generator
from types import TracebackType

from ._library import Cancelled

CONTEXT = threading.local()
CALLBACK = Cancelled(operator.methodcaller("poll"))


def _poll(caught: list[BaseException]) -> Generator[int, None, None]:
    try:
        yield 0
        while True:
            ctypes.pythonapi.PyErr_CheckSignals()
            yield 0
    except GeneratorExit:
        return
    except BaseException as exception:
        caught.append(exception)
    while True:
        yield 1


class Interruptible:
    """Wraps a call to libkcache, and re-raises what a signal handler raised during the call."""

    def __enter__(self) -> None:
        self._caught: list[BaseException] = []
        self._outer = getattr(CONTEXT, "poll", None)  # A signal handler may also call kcache.
        CONTEXT.poll = _poll(self._caught).__next__
        CONTEXT.poll()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        CONTEXT.poll = self._outer
        if self._caught:
            raise self._caught[0] from None
