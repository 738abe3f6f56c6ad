"""Chooses a launch's stream from the streams on which its arrays are in use."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from ._errors import DriverError

LEGACY_STREAM = 1  # CUDA's other name for stream 0.


def _stream_handle(stream: Any) -> int:
    if isinstance(stream, int):
        return stream
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for name in ("cuda_stream", "ptr", "handle"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    raise TypeError(f"a {type(stream).__name__} is not a CUDA stream")


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def torch_stream(value: Any) -> int | None:
    """Returns PyTorch's current stream if the value is its tensor on a GPU.

    No protocol tells it.
    """
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch, "Tensor") or not isinstance(value, torch.Tensor):
        return None
    if not value.is_cuda:
        return None
    return int(torch.cuda.current_stream(value.device).cuda_stream) or LEGACY_STREAM


class Streams:
    """The streams of one launch's arrays."""

    def __init__(self) -> None:
        self._all: list[int] = []
        self._awaited: set[int] = set()

    def add(self, stream: int, *, awaited: bool) -> None:
        """`awaited` is false if the array's own library will order the launch after the stream."""
        self._all.append(stream)
        if awaited:
            self._awaited.add(stream)

    def choose(self, given: object) -> int:
        """Returns `given`, or else the first array's stream, or 0. Waits for the other streams."""
        chosen = _stream_handle(given) if given is not None else self._all[0] if self._all else 0
        for other in self._awaited - {chosen or LEGACY_STREAM}:
            if result := _driver().cuStreamSynchronize(ctypes.c_void_p(other)):
                raise DriverError(f"cannot wait for an array's stream: CUresult {result}", 6)
        return chosen
