"""Lets Ctrl-C end a call that is waiting in the library.

The library calls back while it waits, and Python runs its signal handlers then. An exception from
one must be caught there, or ctypes would print it and carry on. An ordinary function can be
interrupted on entry, ahead of its `try`; a generator resumes inside one. So the callback is a chain
of C functions that ends in this thread's generator.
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
    """Around a call: raises what a signal handler raised during it."""

    def __enter__(self) -> None:
        self._caught: list[BaseException] = []
        self._outer = getattr(CONTEXT, "poll", None)  # A handler may itself compile.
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
