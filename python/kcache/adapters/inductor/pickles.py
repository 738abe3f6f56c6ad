"""Takes out of a pickle what PyTorch has copied there for debugging: the program's lines of
source, its printed graphs and its environment. A value may leave the machine, and those must not.
"""

from __future__ import annotations

import pickle
import pickletools
import re
import struct

# A printed graph, the script that reproduces a compile, or a line that explains a key.
_DEBUGGING = re.compile(r"^class \S+\(torch\.nn\.Module\):|\A\[[a-z2-7]{51}\] ", re.MULTILINE)
_STACK_FRAME = re.compile(r'^ *(# File: .*|File ".*", line \d+.*(\n    .*)*)\n?', re.MULTILINE)


def _text_scrub(text: str) -> str:
    return "" if _DEBUGGING.search(text) else _STACK_FRAME.sub("", text)


def scrub(content: bytes) -> bytes:
    """Works on the pickle's instructions, so it needs to know none of PyTorch's classes."""
    pieces, copied, skips = [], 0, False
    for code, argument, start in pickletools.genops(content):
        if skips:
            copied = start or 0
        replacement = None
        if code.name == "FRAME":  # Frames are optional, and their lengths would change.
            replacement = b""
        elif isinstance(argument, str) and (kept := _text_scrub(argument)) != argument:
            text = kept.encode("utf-8", "surrogatepass")
            replacement = pickle.BINUNICODE8 + struct.pack("<Q", len(text)) + text
        skips = replacement is not None
        if replacement is not None:
            pieces += [content[copied:start], replacement]
    return b"".join([*pieces, content[copied:]])
