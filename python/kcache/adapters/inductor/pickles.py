"""Takes out of a pickle what PyTorch has copied there for debugging: the program's lines of
source, and its environment. A value may leave the machine, and those must not.
"""

from __future__ import annotations

import pickle
import pickletools
import re
import struct

_PRIVATE_LINES = re.compile(
    r'^ *File ".*", line \d+.*\n?(    .*\n?)*'  # A frame of a stack trace
    r"|^ *# File: .*\n?"  # The same, as a comment in a printed graph
    r"|^os\.environ\[.*\n?",  # A line of the script that reproduces the compile
    re.MULTILINE,
)


def scrub(content: bytes) -> bytes:
    """Works on the pickle's instructions, so it needs to know none of PyTorch's classes."""
    pieces, copied, skips = [], 0, False
    for code, argument, start in pickletools.genops(content):
        if skips:
            copied = start or 0
        replacement = None
        if code.name == "FRAME":  # Frames are optional, and their lengths would change.
            replacement = b""
        elif "BINUNICODE" in code.name and ("File" in str(argument) or "environ" in str(argument)):
            text = _PRIVATE_LINES.sub("", str(argument)).encode("utf-8", "surrogatepass")
            replacement = pickle.BINUNICODE8 + struct.pack("<Q", len(text)) + text
        skips = replacement is not None
        if replacement is not None:
            pieces += [content[copied:start], replacement]
    return b"".join([*pieces, content[copied:]])
