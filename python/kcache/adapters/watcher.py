"""Lets an adapter wait until its framework has defined the code that the adapter wraps."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


class _Watcher:
    """A finder that finds nothing.

    It stays in sys.meta_path, because removing a finder during an import makes Python skip the
    next finder.
    """

    def __init__(self, module: str, name: str, action: Callable[[Any], None]) -> None:
        self._module, self._name = module, name
        self._action: Callable[[Any], None] | None = action

    def find_spec(self, *arguments: object) -> None:
        module = sys.modules.get(self._module)
        if self._action and module and self._name in vars(module):
            action, self._action = self._action, None
            action(module)

    def invalidate_caches(self) -> None:
        pass


def when_defined(module: str, name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` with the module, at the first import after the module has defined `name`."""
    sys.meta_path.insert(0, _Watcher(module, name, action))
