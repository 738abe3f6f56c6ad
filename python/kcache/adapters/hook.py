"""Calls the private functions of the hook library of `kcache exec` (hook/adapters.h)."""

from __future__ import annotations

import ctypes
import os

from .._errors import NotCachedError

LIBRARY_FOLDER = os.path.normpath(os.path.join(__file__, "../../../.."))

_hook = ctypes.CDLL(os.path.join(LIBRARY_FOLDER, "libkcache-hook.so"))
_hook.kcache_hook_triton_bypass.restype = _hook.kcache_hook_file_id.restype = ctypes.c_bool


class Bypass(Exception):
    """Says why a compile cannot be cached. `kind` is one of the reasons in docs/exec.md."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail


def bypass_note(kernel: str, bypass: Bypass) -> None:
    """Logs and counts a compile that is not cached. Raises an error in cached-only mode."""
    texts = (text.encode("utf-8", "replace") for text in (kernel, bypass.kind, bypass.detail))
    if not _hook.kcache_hook_triton_bypass(*texts):
        raise NotCachedError(f"in cached-only mode, {bypass.detail}", 3)


def file_id(path: str) -> str:
    """Returns a hash of the file's content. The file is read again only if it has changed."""
    text = ctypes.create_string_buffer(33)
    if not _hook.kcache_hook_file_id(os.fsencode(path), text):
        raise Bypass("input", f"kcache cannot read {path}")
    return text.value.decode()
