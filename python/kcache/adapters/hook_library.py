"""Calls the private functions of the hook library of `kcache exec` (hook/adapters.h).

Importing this module also makes the package use the libkcache that lies beside the hook.
"""

from __future__ import annotations

import copyreg
import ctypes
import os
import signal
import traceback

from .. import _library
from .._errors import NotCachedError

_FOLDER = os.path.normpath(os.path.join(__file__, "../../../.."))

_library.pinned_path = os.path.join(_FOLDER, _library.SONAME)
_hook = ctypes.CDLL(os.path.join(_FOLDER, "libkcache-hook.so"))
_hook.kcache_hook_refuse.restype = _hook.kcache_hook_file_id.restype = ctypes.c_bool

# A pool's parent may be unable to import this copy of the package, to unpickle the error.
copyreg.pickle(NotCachedError, lambda error: (RuntimeError, (str(error),)))  # type: ignore[arg-type, return-value]


class Bypass(Exception):
    """Says why a compile cannot be cached. `kind` is one of the reasons in docs/exec.md."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail


def bypass_of(error: Exception) -> Bypass:
    """Turns an adapter's failure into a bypass, unless the exception is meant for the program.

    A program may stop a slow compile by raising an exception from the handler of a signal.
    """
    handlers = {
        getattr(signal.getsignal(each), "__code__", None) for each in signal.valid_signals()
    }
    frames = traceback.walk_tb(error.__traceback__)
    if isinstance(error, (TimeoutError, NotCachedError)) or any(
        frame.f_code in handlers for frame, _ in frames
    ):
        raise error
    return error if isinstance(error, Bypass) else Bypass("request", repr(error))


def bypass_note(tool: str, title: str, bypass: Bypass) -> None:
    """Logs and counts a piece of work that is not cached."""
    texts = (tool, title, bypass.kind, " ".join(bypass.detail.split()))
    _hook.kcache_hook_bypass(*(text.encode("utf-8", "replace") for text in texts))


def cached_only_check(tool: str, why: str) -> None:
    """Call this before a compile. It raises an error in cached-only mode."""
    if _hook.kcache_hook_refuse(tool.encode()):
        raise NotCachedError(f"in cached-only mode, {why}", 3)


def file_id(path: str) -> str:
    """Returns a hash of the file's content. The file is read again only if it has changed."""
    text = ctypes.create_string_buffer(33)
    if not _hook.kcache_hook_file_id(os.fsencode(path), text):
        raise Bypass("input", f"kcache cannot read {path}")
    return text.value.decode()
