"""Keeps the bytes from which each executable for the processor was loaded.

XLA leaves out the object code when it serializes such an executable again. A hit would then put a
broken entry in the user's own cache, or in a file that the program exports.
"""

from __future__ import annotations

import gc
import sys
from typing import Any

# By the executable's id. An executable takes no weak reference, so this holds the executable too.
_originals: dict[int, tuple[Any, bytes]] = {}
_sweep_size = 0


def _method_wrap(owner: type, name: str) -> None:
    """The method's last argument is an executable."""
    original = getattr(owner, name)
    if getattr(original, "__module__", None) == __name__:
        return

    def serialize(*arguments: Any) -> Any:
        kept = _originals.get(id(arguments[-1]))
        return kept[1] if kept else original(*arguments)

    setattr(owner, name, serialize)


def _sweep() -> None:
    """Drops the executables that nothing else holds."""
    global _sweep_size
    unheld = (object(), b"")
    for key, kept in list(_originals.items()):
        if sys.getrefcount(kept[0]) == sys.getrefcount(unheld[0]):
            _originals.pop(key, None)
    _sweep_size = len(_originals) * 5 // 4


def _on_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and details["generation"] == 2:
        _sweep()


gc.callbacks.append(_on_collection)


def keep(backend: Any, executable: Any, value: bytes) -> None:
    _method_wrap(type(executable), "serialize")
    _method_wrap(type(backend), "serialize_executable")
    if len(_originals) > _sweep_size:
        _sweep()
    _originals[id(executable)] = (executable, value)
