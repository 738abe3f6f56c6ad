"""Keeps Triton from serving a kernel from its own folder, because its key omits some globals.

Triton still writes its usual files there, which Inductor and other tools read.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
from typing import Any

# Triton writes a file for each stage, but launches a kernel with only the cubin and the metadata.
STRIPPED = b"// kcache: this stage was stripped, as in a remote or by --strip.\n"


def _file_replace(path: str, content: bytes) -> None:
    """Triton's own way makes and removes a folder for each file, which takes a tenth of a hit."""
    unfinished = f"{path}.{os.urandom(8).hex()}"
    with open(unfinished, "xb") as file:
        file.write(content)
    os.replace(unfinished, path)


def _copy_write(folder: str, filename: str, content: bytes) -> str:
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, f"{hashlib.sha256(content).hexdigest()[:32]}.{filename}")
    _file_replace(path, content)
    return path


@functools.cache
def _private_folder(process: int) -> str:
    """Unlike atexit, a Finalize runs in a forked worker too, and only in its own process."""
    from multiprocessing.util import Finalize

    folder = tempfile.mkdtemp(prefix=f"kcache-triton-{process}-")
    Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)
    return folder


def private_copy_write(filename: str, content: bytes) -> str:
    """Triton alone writes nothing to a warm folder, so that folder may well be read-only."""
    return _copy_write(_private_folder(os.getpid()), filename, content)


def manager_replace(compiler: Any, file_manager: Any) -> None:
    """Changes the cache manager that Triton's compiler gets, unless the program has its own."""

    class Manager(file_manager):  # type: ignore[misc]
        is_whole = True  # A later run of Triton alone must not get a stripped stage.

        def get_group(self, filename: str) -> None:
            return None

        def put(self, data: Any, filename: str, binary: bool = True) -> str:
            """Returns the path of a copy that is named by its content.

            Triton reads its files back. Another process may meanwhile put a different kernel with
            the same key at the usual path.
            """
            content = data if isinstance(data, bytes) else str(data).encode()
            self.is_whole &= content != STRIPPED
            try:
                if content != STRIPPED:
                    _file_replace(self._make_path(filename), content)
                return _copy_write(f"{self.cache_dir}-kcache", filename, content)
            except OSError:
                return private_copy_write(filename, content)

        def put_group(self, filename: str, group: dict[str, str]) -> str:
            usual = {name: self._make_path(name) for name in group}
            with contextlib.suppress(OSError):
                if self.is_whole:
                    file_manager(self.key).put_group(filename, usual)
            return str(self._make_path(f"__grp__{filename}"))

    original = compiler.get_cache_manager

    def get_cache_manager(key: str) -> Any:
        manager = original(key)
        return Manager(manager.key) if type(manager) is file_manager else manager

    compiler.get_cache_manager = get_cache_manager
