"""Converts Python values to the bytes of a kernel's arguments."""

from __future__ import annotations

import ctypes
import numbers
import operator
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._dlpack import GPU_DEVICES, borrow
from ._streams import LEGACY_STREAM, Streams, torch_stream

# The values of kcache_type in kcache.h, each of which is a letter.
UNKNOWN, SIGNED, UNSIGNED, INTEGER, BOOL, FLOAT, BFLOAT, POINTER = "?iunbfBp"

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}

# A complex number counts as its two parts. NumPy has no bfloat16, so libraries call it two bytes.
_KINDS_OF_TYPESTR = {"i": INTEGER, "u": INTEGER, "m": INTEGER, "M": INTEGER, "f": FLOAT, "b": BOOL}
_KINDS_OF_DLPACK = {0: INTEGER, 1: INTEGER, 2: FLOAT, 4: BFLOAT, 6: BOOL}
_DLPACK_OPAQUE, _DLPACK_COMPLEX = 3, 5
_NAMES = {INTEGER: "int", FLOAT: "float", BFLOAT: "bfloat", BOOL: "bool"}


class Element(NamedTuple):
    """The type of the numbers in an array."""

    kind: str
    size: int

    def __str__(self) -> str:
        return "bool" if self.kind == BOOL else f"{_NAMES[self.kind]}{8 * self.size}"


class Parameter(NamedTuple):
    title: str
    kind: str
    size: int
    element: Element


def _item_size(typestr: str) -> int:
    """Reads a type such as "<f4", "<M8[ns]", "<U3" (three 4-byte characters) or "|t12" (bits)."""
    kind, digits = typestr[1], typestr[2:].partition("[")[0]
    count = int(digits) if digits else ctypes.sizeof(ctypes.c_void_p)
    return count * 4 if kind == "U" else -(-count // 8) if kind == "t" else count


def _layout_check(shape: Sequence[int], strides: Sequence[int], item: int, title: str) -> None:
    """Raises an error unless the elements are contiguous in memory, in any order of axes."""
    expected = item
    for stride, length in sorted(zip(strides, shape)):
        if length > 1 and stride != expected and 0 not in shape:
            raise ValueError(f"{title} has gaps between its elements: pass a contiguous copy")
        expected *= length


def _pointer_check(parameter: Parameter) -> None:
    if parameter.kind not in (POINTER, INTEGER, UNKNOWN) or parameter.size != 8:
        raise TypeError(f"{parameter.title} is an array, but that parameter is not a pointer")


def _typestr_element(typestr: str) -> Element:
    kind, size = typestr[1], _item_size(typestr)
    if kind == "c":
        return Element(FLOAT, size // 2)
    return Element(BFLOAT if typestr[1:] == "V2" else _KINDS_OF_TYPESTR.get(kind, UNKNOWN), size)


def _dlpack_element(code: int, bits: int) -> Element:
    """Every code that is not named here is a kind of float of 8 bits or fewer."""
    if code == _DLPACK_COMPLEX:
        return Element(FLOAT, bits // 16)
    kind = UNKNOWN if code == _DLPACK_OPAQUE else _KINDS_OF_DLPACK.get(code, FLOAT)
    return Element(kind, -(-bits // 8))


def _element_check(given: Element, parameter: Parameter) -> None:
    wanted = parameter.element
    if UNKNOWN not in (given.kind, wanted.kind) and given != wanted:
        raise TypeError(
            f"{parameter.title} has elements of {given}, but that parameter points to {wanted}: "
            "convert the array, or view it as that type"
        )


def _pack_array(interface: dict[str, Any], parameter: Parameter, streams: Streams) -> bytes:
    _pointer_check(parameter)
    _element_check(_typestr_element(interface["typestr"]), parameter)
    if interface.get("mask") is not None:
        raise ValueError(f"{parameter.title} is masked: pass its data and its mask separately")
    if strides := interface.get("strides"):
        _layout_check(
            interface["shape"], strides, _item_size(interface["typestr"]), parameter.title
        )
    if interface.get("stream"):
        streams.add(interface["stream"], awaited=True)
    return struct.pack("<Q", interface["data"][0])


class Tensor:
    """A DLPack tensor, whose address can be asked for only once the launch's stream is known."""

    def __init__(self, value: Any, parameter: Parameter) -> None:
        _pointer_check(parameter)
        self._value, self._parameter = value, parameter

    def export(self, stream: int) -> bytes:
        self._borrowed = borrowed = borrow(self._value, stream or LEGACY_STREAM)
        _element_check(_dlpack_element(borrowed.type_code, borrowed.bits), self._parameter)
        _layout_check(borrowed.shape, borrowed.strides, 1, self._parameter.title)
        return struct.pack("<Q", borrowed.address)


def _array_interface(value: Any) -> dict[str, Any] | None:
    try:
        return getattr(value, "__cuda_array_interface__", None)
    except (KeyError, TypeError):
        # The interface has no name for some types, such as 8-bit floats, but DLPack does.
        if hasattr(value, "__dlpack__"):
            return None
        raise


def _is_dlpack_on_gpu(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in GPU_DEVICES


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
        if hasattr(value, "__dlpack__"):
            raise TypeError(f"{parameter.title} is not in a CUDA GPU's memory") from None
        raise TypeError(
            f"{parameter.title} is a {type(value).__name__}: pass an array on the GPU, or a number"
        ) from None
    if hasattr(value, "__array_interface__") and view.ndim and parameter.kind != UNKNOWN:
        raise TypeError(f"{parameter.title} is in host memory: copy it to the GPU first")
    return view.tobytes()


def pack(value: Any, parameter: Parameter, streams: Streams) -> bytes | Tensor:
    """Returns the bytes of one argument, or a Tensor that gives them later.

    If the value is an array that names the stream producing its contents, that stream is added to
    `streams`.
    """
    if getattr(value, "requires_grad", False):
        value = value.detach()  # PyTorch gives no array interface for a tensor that needs grad.
    if stream := torch_stream(value):
        streams.add(stream, awaited=False)
        return Tensor(value, parameter)

    # An interface that cannot name a stream orders nothing, whereas DLPack does.
    interface = _array_interface(value)
    orders = interface is not None and ("stream" in interface or interface.get("mask") is not None)
    if not orders and _is_dlpack_on_gpu(value):
        return Tensor(value, parameter)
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
