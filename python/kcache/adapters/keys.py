"""The key under which an adapter keeps a value. The cache is never why a program fails."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._client import get, put
from .._errors import Error
from . import hook_library  # noqa: F401 (It chooses the library.)


class Key(NamedTuple):
    """The arguments of `get` and `put`. `tool` names the layer of the framework."""

    tool: str
    input: str
    version: str
    name: str
    arch: str | None = None
    options: Sequence[str] = ()

    def get(self, lease: float | None = None) -> bytes | None:
        try:
            return get(**self._asdict(), lease=lease)
        except Error:
            return None

    def put(self, value: bytes | str | None, made_in: float = 0) -> None:
        """KCACHE_LOG says why a value was not stored."""
        with contextlib.suppress(Error):
            put(**self._asdict(), value=value, made_in=made_in)

    def json_get(self) -> Any:
        value = self.get()
        return json.loads(value) if value else None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@functools.cache
def processor_digest(*fields: str) -> str:
    """Returns a hash of the first processor's features, and of other fields of /proc/cpuinfo."""
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    names = "|".join(("flags", "Features", *fields))
    return digest("\n".join(re.findall(f"^(?:{names})\\s*:.*", first, re.MULTILINE)))
