"""Says which releases of Triton kcache knows. `kcache doctor` runs this file as a program."""

from __future__ import annotations

import re
import sys

SUPPORTED = ("3.4", "3.5", "3.6")


def problem_of(version: str) -> str | None:
    """Returns why this release of Triton is not cached, or None if it is."""
    if ".".join(version.split(".")[:2]) in SUPPORTED:
        return None
    return f"kcache knows Triton {SUPPORTED[0]} to {SUPPORTED[-1]}, and this is {version}"


def _describe() -> str:
    """Reads the version from Triton's source, because importing Triton takes a second."""
    import importlib.util

    spec = importlib.util.find_spec("triton")
    if not spec or not spec.origin:
        return f"none in {sys.executable}"
    with open(spec.origin, encoding="utf-8", errors="replace") as file:
        match = re.search(r"""^__version__ = ['"](.*)['"]""", file.read(), re.MULTILINE)
    version = match[1] if match else "an unknown release"
    if problem := problem_of(version):
        return f"warning: {problem}, in {sys.executable}: only its calls of ptxas are cached"
    return f"{version} in {sys.executable}, which `kcache exec` caches"


if __name__ == "__main__":
    print(_describe(), end="")
