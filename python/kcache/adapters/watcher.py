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

    # An action imports modules too. Another action would find those modules half loaded.
    _is_acting = False

    def __init__(self, tool: str, module: str, name: str, action: Callable[[Any], None]) -> None:
        self._tool, self._module, self._name = tool, module, name
        self._action: Callable[[Any], None] | None = action

    def find_spec(self, *arguments: object) -> None:
        module = sys.modules.get(self._module)
        if self._action and module and self._name in vars(module) and not _Watcher._is_acting:
            action, self._action, _Watcher._is_acting = self._action, None, True
            try:
                action(module)
            except (AttributeError, ImportError, LookupError, TypeError, ValueError) as error:
                from .hook_library import Bypass, bypass_note

                why = f"kcache does not understand this release of {self._module}: {error}"
                bypass_note(self._tool, self._module, Bypass("toolchain", why))
            finally:
                _Watcher._is_acting = False

    def invalidate_caches(self) -> None:
        pass


def when_defined(tool: str, module: str, name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` with the module, at the first import after the module has defined `name`.

    The action must look up all that it needs before it changes anything. If the module lacks any of
    that, the layer `tool` steps aside, and the summary says so.
    """
    sys.meta_path.insert(0, _Watcher(tool, module, name, action))
