"""Keeps Triton from serving a kernel from its own folder, because its key omits some globals.

Triton still writes its usual files there, which Inductor and other tools read.
"""

from __future__ import annotations

import hashlib
import os
from typing import Any


def _file_replace(path: str, content: bytes) -> None:
    """Triton's own way makes and removes a folder for each file, which takes a tenth of a hit."""
    unfinished = f"{path}.{os.urandom(8).hex()}"
    with open(unfinished, "xb") as file:
        file.write(content)
    os.replace(unfinished, path)


def manager_replace(compiler: Any, file_manager: Any) -> None:
    """Changes the cache manager that Triton's compiler gets, unless the program has its own."""

    class Manager(file_manager):  # type: ignore[misc]
        def get_group(self, filename: str) -> None:
            return None

        def put(self, data: Any, filename: str, binary: bool = True) -> str:
            """Returns the path of a copy that is named by its content.

            Triton reads its files back. Another process may meanwhile put a different kernel with
            the same key at the usual path.
            """
            content = data if isinstance(data, bytes) else str(data).encode()
            copies = f"{self.cache_dir}-kcache"
            copy = os.path.join(copies, f"{hashlib.sha256(content).hexdigest()[:32]}.{filename}")
            os.makedirs(copies, exist_ok=True)
            _file_replace(self._make_path(filename), content)
            _file_replace(copy, content)
            return copy

        def put_group(self, filename: str, group: dict[str, str]) -> str:
            usual = {name: self._make_path(name) for name in group}
            return str(file_manager(self.key).put_group(filename, usual))

    original = compiler.get_cache_manager

    def get_cache_manager(key: str) -> Any:
        manager = original(key)
        return Manager(manager.key) if type(manager) is file_manager else manager

    compiler.get_cache_manager = get_cache_manager
