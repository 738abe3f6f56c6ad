"""Runs the caller's function for `memoize`, as a callback from libkcache."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from types import TracebackType
from typing import Union

from ._library import Make, encode, library

Maker = Callable[[], Mapping[str, Union[bytes, str]]]


def as_bytes(content: bytes | str) -> bytes:
    if isinstance(content, str):
        return content.encode("utf-8", "surrogateescape")
    return content if isinstance(content, bytes) else memoryview(content).tobytes()


def _make(make: Maker, caught: list[BaseException]) -> Generator[int, int, None]:
    """This is a generator for the reason that _interrupts.py gives."""
    try:
        outputs = yield 0
        made = make()
        if not isinstance(made, Mapping):
            raise TypeError(f"`make` must return a dict of outputs, not {type(made).__name__}")
        for name, content in made.items():
            data = as_bytes(content)
            library().kcache_outputs_add(outputs, encode(name), data, len(data))
        yield 0
    except GeneratorExit:
        return
    except BaseException as exception:
        caught.append(exception)
        yield 1


class MakeCallback:
    """Gives the C callback for `make`, and re-raises what `make` raised during the call."""

    def __init__(self, make: Maker) -> None:
        self._caught: list[BaseException] = []
        self._steps = _make(make, self._caught)

    def __enter__(self) -> object:
        next(self._steps)
        return Make(self._steps.send)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._steps.close()
        if self._caught:
            cause = self._caught.pop()
            context = cause.__context__
            try:
                raise cause
            finally:
                # Raising here would replace the context with libkcache's report of the failure.
                cause.__context__ = context
