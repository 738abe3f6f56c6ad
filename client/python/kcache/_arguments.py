"""Converts Python values to the bytes of a kernel's arguments, and chooses the launch's stream."""

from __future__ import annotations

import ctypes
import functools
import numbers
import operator
import struct
from typing import Any, NamedTuple

from ._errors import DriverError

# The values of kcache_type in kcache.h, each of which is a letter.
UNKNOWN, SIGNED, UNSIGNED, INTEGER, BOOL, FLOAT, BFLOAT, POINTER = "?iunbfBp"

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_LEGACY_STREAM = 1  # CUDA's other name for stream 0.


class Parameter(NamedTuple):
    title: str
    kind: str
    size: int


def _is_dense(interface: dict[str, Any]) -> bool:
    """Returns whether the elements are contiguous in memory, in any order of axes."""
    if not interface.get("strides") or 0 in interface["shape"]:
        return True
    expected = int(interface["typestr"][2:])
    for stride, length in sorted(zip(interface["strides"], interface["shape"])):
        if length > 1 and stride != expected:
            return False
        expected *= length
    return True


def _pack_array(interface: dict[str, Any], parameter: Parameter, streams: list[int]) -> bytes:
    if parameter.kind not in (POINTER, INTEGER, UNKNOWN) or parameter.size != 8:
        raise TypeError(f"{parameter.title} is an array, but that parameter is not a pointer")
    if not _is_dense(interface):
        raise ValueError(f"{parameter.title} has gaps between its elements: pass a contiguous copy")
    if interface.get("stream"):
        streams.append(interface["stream"])
    return struct.pack("<Q", interface["data"][0])


def _pack_integer(value: Any, parameter: Parameter) -> bytes:
    number = operator.index(value)
    signed = parameter.kind == SIGNED or (parameter.kind in (INTEGER, UNKNOWN) and number < 0)
    if parameter.kind == BOOL and number not in (0, 1):
        raise OverflowError
    return number.to_bytes(parameter.size, "little", signed=signed)


def _pack_number(value: Any, parameter: Parameter) -> bytes:
    if parameter.kind == FLOAT:
        return struct.pack(_FLOAT_FORMATS[parameter.size], value)
    if parameter.kind == BFLOAT:
        (bits,) = struct.unpack("<I", struct.pack("<f", value))
        # Rounds to the nearest value, with ties to even.
        return struct.pack("<H", (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    if isinstance(value, numbers.Integral):
        return _pack_integer(value, parameter)
    raise TypeError(f"{parameter.title} is {value!r}, but that parameter is not floating-point")


def _pack_buffer(value: Any, parameter: Parameter) -> bytes:
    try:
        view = memoryview(value)
    except TypeError:
        raise TypeError(
            f"{parameter.title} is a {type(value).__name__}: pass an array on the GPU, or a number"
        ) from None
    if hasattr(value, "__array_interface__") and view.ndim and parameter.kind != UNKNOWN:
        raise TypeError(f"{parameter.title} is in host memory: copy it to the GPU first")
    return view.tobytes()


def pack(value: Any, parameter: Parameter, streams: list[int]) -> bytes:
    """Returns the bytes of one argument.

    If the value is an array that names the stream producing its contents, that stream is appended
    to `streams`.
    """
    if getattr(value, "requires_grad", False):
        value = value.detach()  # PyTorch gives no array interface for a tensor that needs grad.
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is not None:
        return _pack_array(interface, parameter, streams)
    if value is None and parameter.kind in (POINTER, INTEGER, UNKNOWN):
        return bytes(8)

    known = parameter.kind != UNKNOWN
    if not known and type(value) in (int, float):
        raise TypeError(
            f"the code does not tell the type of {parameter.title}: pass a value of "
            f"{parameter.size} bytes that has its own, such as numpy.float16(x) or ctypes.c_int(x)"
        )
    if known and isinstance(value, ctypes._SimpleCData) and isinstance(value.value, (int, float)):
        value = value.value
    if not (known and isinstance(value, numbers.Real)):
        return _pack_buffer(value, parameter)  # libkcache checks the size.
    try:
        return _pack_number(value, parameter)
    except OverflowError:
        raise OverflowError(
            f"{parameter.title} is {value}, which that parameter cannot hold"
        ) from None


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


def stream_choose(given: object, streams: list[int]) -> int:
    """Returns the stream to launch on: `given`, or else the first of the arrays' streams, or 0.

    Waits for every other stream that an array names.
    """
    chosen = _stream_handle(given) if given is not None else streams[0] if streams else 0
    for other in set(streams) - {chosen or _LEGACY_STREAM}:
        if result := _driver().cuStreamSynchronize(ctypes.c_void_p(other)):
            raise DriverError(f"cannot wait for an array's stream: CUresult {result}", 6)
    return chosen
