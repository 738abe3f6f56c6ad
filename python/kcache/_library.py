"""Loads libkcache with ctypes, declares the structs of kcache.h, and turns errors into exceptions.

ctypes releases the GIL during every call.
"""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from ._errors import BY_STATUS, Error

SONAME = "libkcache.so.1"
NATIVE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native")

Cancelled = ctypes.CFUNCTYPE(c_int, ctypes.py_object)
# The C function also gets a context, which the Python side has no use for.
Make = ctypes.CFUNCTYPE(c_int, c_void_p)

# The copy of the package that `kcache exec` runs sets this to the library of its own release.
pinned_path: str | None = None


class ClientOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("dir", c_char_p),
        ("socket", c_char_p),
        ("nvrtc", c_char_p),
        ("daemon", c_char_p),
        ("flags", c_uint64),
        ("cancelled", Cancelled),
        ("context", ctypes.py_object),
        ("seeds", c_char_p),
        ("remote", c_char_p),
    ]


class CRequest(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("path", c_char_p),
        ("source", c_char_p),
        ("arch", c_char_p),
        ("options", POINTER(c_char_p)),
        ("option_count", c_size_t),
        ("names", POINTER(c_char_p)),
        ("name_count", c_size_t),
        ("headers", POINTER(c_char_p)),  # Each kcache_header is two strings.
        ("header_count", c_size_t),
        ("flags", c_uint64),
        ("timeout_ms", c_uint64),
        ("source_size", c_size_t),
        ("label", c_char_p),
        ("deadline_ms", c_uint64),
    ]


class LinkOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("arch", c_char_p),
        ("options", POINTER(c_char_p)),
        ("option_count", c_size_t),
        ("flags", c_uint64),
        ("timeout_ms", c_uint64),
        ("label", c_char_p),
        ("deadline_ms", c_uint64),
    ]


class Job(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("tool", c_char_p),
        ("version", c_char_p),
        ("name", c_char_p),
        ("arch", c_char_p),
        ("options", POINTER(c_char_p)),
        ("option_count", c_size_t),
        ("input", c_char_p),
        ("input_size", c_size_t),
        ("make", Make),
        ("context", c_void_p),
        ("lease_ms", c_uint64),
        ("made_in_ms", c_uint64),
    ]


class LaunchOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("cluster", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("flags", c_uint64),
    ]


# The type of each function's result, and then the types of its parameters. _TYPES maps the letters.
_SIGNATURES = {
    "error_status": "i p",
    "error_message": "s p",
    "error_log": "s p",
    "error_free": "v p",
    "client_new": "i ppp",
    "client_free": "v p",
    "compile": "i pppp",
    "compile_many": "i ppzpp",
    "prefetch": "i ppzp",
    "link": "i ppzppp",
    "import": "i pppp",
    "fetch_many": "i ppzspp",
    "memoize": "i pppp",
    "get": "i pppp",
    "put": "i ppszp",
    "outputs_add": "v pssz",
    "artifact_output": "p psp",
    "artifact_output_name": "s pz",
    "artifact_cubin": "p pp",
    "artifact_ptx": "s pp",
    "artifact_ltoir": "p pp",
    "artifact_log": "s p",
    "artifact_key": "s p",
    "artifact_arch": "s p",
    "artifact_outcome": "i p",
    "artifact_lowered_name": "s ps",
    "artifact_kernel": "s pz",
    "artifact_resource": "i psipp",
    "artifact_select": "i pspp",
    "artifact_free": "v p",
    "module_load": "i ppp",
    "module_free": "v p",
    "module_kernel": "i pspp",
    "module_variable": "i psppp",
    "module_handle": "i ppp",
    "kernel_handle": "i ppp",
    "kernel_parameter": "i pzp",
    "kernel_element": "i pzp",
    "kernel_occupancy": "i puupp",
    "kernel_block_size": "i pupp",
    "kernel_set_carveout": "i pip",
    "launch_checked": "i ppppzp",
}
_TYPES: dict[str, Any] = {
    "i": c_int,
    "u": c_uint,
    "p": c_void_p,
    "s": c_char_p,
    "z": c_size_t,
    "v": None,
}


class _Library(ctypes.CDLL):
    """Sets a function's types at its first use, because setting them all would slow start-up."""

    def __getitem__(self, name: str) -> Any:
        function = super().__getitem__(name)
        signature = _SIGNATURES[name.removeprefix("kcache_")]
        function.restype = _TYPES[signature[0]]
        function.argtypes = [_TYPES[letter] for letter in signature[2:]]
        return function


def _candidates() -> Iterator[str]:
    """Yields paths to try for libkcache: in the wheel, then beside each kcache command on PATH."""
    yield f"{NATIVE}/lib/{SONAME}"
    for folder in os.environ.get("PATH", os.defpath).split(":"):
        if folder.startswith("/") and os.access(f"{folder}/kcache", os.X_OK):
            prefix = os.path.dirname(os.path.dirname(os.path.realpath(f"{folder}/kcache")))
            for lib in ("lib", "lib64", f"lib/{os.uname().machine}-linux-gnu"):
                yield f"{prefix}/{lib}/{SONAME}"


@functools.cache
def library() -> ctypes.CDLL:
    found = (path for path in _candidates() if os.access(path, os.R_OK))
    try:
        return _Library(pinned_path or os.environ.get("KCACHE_LIBRARY") or next(found, SONAME))
    except OSError as cause:
        raise Error(
            f"cannot load libkcache ({cause}): install kcache and put its bin folder on PATH, "
            f"or set KCACHE_LIBRARY to the path of {SONAME}"
        ) from None


def encode(text: str | os.PathLike[str]) -> bytes:
    """Encodes text as a C string. A NUL is refused, because it would silently end the string."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r:.80} holds a NUL")
    return encoded


def decode(text: bytes) -> str:
    return text.decode("utf-8", "replace")


def error_take(handle: int | None) -> Error:
    """Frees a kcache_error, and returns the matching exception."""
    lib = library()
    status = lib.kcache_error_status(handle)
    message, log = lib.kcache_error_message(handle), lib.kcache_error_log(handle)
    lib.kcache_error_free(handle)
    return BY_STATUS.get(status, Error)(decode(message), status, decode(log))


def call(function: Any, *arguments: object) -> None:
    """Calls a function whose last parameter receives an error, and raises that error."""
    error = c_void_p()
    if function(*arguments, ctypes.byref(error)):
        raise error_take(error.value)


def call_for_handle(function: Any, *arguments: object) -> int:
    """Calls a function whose last parameters receive a handle and an error. Returns the handle."""
    result, error = c_void_p(), c_void_p()
    if function(*arguments, ctypes.byref(result), ctypes.byref(error)):
        raise error_take(error.value)
    return result.value or 0


class HandleOwner:
    """Owns a libkcache handle, and frees the handle when this object is garbage-collected.

    Copying and pickling are refused, because a copy would free the handle a second time.
    """

    def __init__(self, handle: int, free: Any) -> None:
        self._handle = handle
        self._free = free

    def __del__(self) -> None:
        if hasattr(self, "_free"):
            self._free(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"a kcache.{type(self).__name__} cannot be copied or pickled")
