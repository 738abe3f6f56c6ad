"""Holds the C source to the table in docs/architecture.md of what each folder may use.

It also fails on a circle between modules. A module is a .c file and the .h file of that name. One
module uses another if it includes its header, or names one of its functions.
"""

from __future__ import annotations

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROW = re.compile(r"^\| `([\w/]+/)` \|.*\|(.*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'^#include "(.*/.*)"', re.MULTILINE)
DEFINITION = re.compile(r"^(?!static|typedef)\w[\w *]*?(\w+)\([^;{}]*\)\n\{", re.MULTILINE)
STATIC = re.compile(r"^static [\w *]*?(\w+)\(", re.MULTILINE)
NOT_CODE = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?:\.|->)\w+', re.DOTALL)


def may_use(allowed: list[str], path: str) -> bool:
    """A name in the table is one header, one folder, or with * a folder and all below it."""
    folder = f"{Path(path).parent}/"
    return any(
        path.startswith(name[:-1]) if name.endswith("*") else name in (path, folder)
        for name in allowed
    )


def faults_find(root: Path) -> Iterator[str]:
    rows = ROW.findall((root / "docs/architecture.md").read_text())
    table = {folder: [folder, *re.findall("`(.*?)`", names)] for folder, names in rows}
    for folder, allowed in table.items():
        if not folder.startswith(("lib/", "tools/trace/")):
            allowed += ["lib/*", "proto/"]
    sources = {
        str(path.relative_to(root)): path.read_text()
        for top in sorted({Path(folder).parts[0] for folder in table})
        for path in sorted((root / top).rglob("*.[ch]"))
        if "std_headers" not in path.parts
    }
    declared = {
        name
        for path, text in sources.items()
        if path.endswith(".h")
        for name in re.findall(r"\w+", NOT_CODE.sub("", text))
    }
    definers = defaultdict(list)
    for path, text in sources.items():
        for name in declared.intersection(DEFINITION.findall(text)):
            definers[name].append(path)

    uses: dict[str, dict[str, str]] = defaultdict(dict)
    for path, text in sources.items():
        folder = f"{Path(path).parent}/"
        if folder not in table:
            yield f"the table has no row for {folder}"
            continue
        for header in INCLUDE.findall(text):
            uses[path[:-2]][header[:-2]] = "its header"
            if not may_use(table[folder], header):
                yield f"{path} may not include {header}"
        # A header only declares, and the client and the daemon have some names in common.
        names = set(re.findall(r"\w+", NOT_CODE.sub("", text)) if path.endswith(".c") else ())
        for name in sorted(names.difference(STATIC.findall(text))):
            for other in definers.get(name, ()):
                if other.startswith("daemon/") == path.startswith("daemon/"):
                    uses[path[:-2]][other[:-2]] = name
        uses[path[:-2]].pop(path[:-2], None)

    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        steps = (f"{a} uses {b} ({uses[a][b]})" for a, b in zip(circle, circle[1:]))
        yield "these modules form a circle: " + ", ".join(steps)


if __name__ == "__main__":
    sys.exit("\n".join(faults_find(Path(sys.argv[1]))) or None)
