"""Says which Triton this Python has. `kcache doctor` runs this file as a program."""

from __future__ import annotations

import importlib.util
import re
import sys
from pathlib import Path


def _describe() -> str:
    """Reads Triton's source, because importing Triton takes a second."""
    spec = importlib.util.find_spec("triton")
    if not spec or not spec.origin:
        return f"none in {sys.executable}"
    path = Path(spec.origin)
    match = re.search(r"""^__version__ = ['"](.*)['"]""", path.read_text("utf-8"), re.MULTILINE)
    found = f"{match[1] if match else 'an unknown release'} in {sys.executable}"
    if not path.with_name("knobs.py").exists():
        return f"warning: {found} is older than 3.4, so only its calls of ptxas are cached"
    return f"{found}, which `kcache exec` caches"


if __name__ == "__main__":
    print(_describe(), end="")
