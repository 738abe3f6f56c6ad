"""Checks each #include against the table in docs/architecture.md of what a folder may include.

Also finds circles of includes between modules. A module is a .c file and the .h file of that name.
"""

import graphlib
import os
import re
import sys
from pathlib import Path

# A session belongs to its server, and the server lists its sessions.
ALLOWED_CIRCLE = ("daemon/server/server", "daemon/server/session")


def may_include(allowed, header):
    """A name in the table is one header, one folder, or with * a folder and all below it."""
    return any(
        header.startswith(name[:-1])
        if name.endswith("*")
        else name in (header, os.path.dirname(header) + "/")
        for name in allowed
    )


os.chdir(sys.argv[1])
table = {
    folder: re.findall(r"`(.*?)`", names)
    for folder, names in re.findall(
        r"^\| `((?:\w+)/[\w/]*)` \|.*\|(.*)\|$",
        Path("docs/architecture.md").read_text(),
        re.MULTILINE,
    )
}

faults = []
modules = {}
for top in ("lib", "proto", "binary", "client", "tools", "hook", "cli", "daemon"):
    for path in sorted(Path(top).rglob("*.[ch]")):
        folder = f"{path.parent}/"
        module = str(path.with_suffix(""))
        if "std_headers/" in folder:
            continue
        if folder not in table:
            faults.append(f"the table has no row for {folder}")
            continue
        for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE):
            if not may_include([folder, *table[folder]], header):
                faults.append(f"{path} may not include {header}")
            if header[:-2] != module and (module, header[:-2]) != ALLOWED_CIRCLE:
                modules.setdefault(module, set()).add(header[:-2])

try:
    graphlib.TopologicalSorter(modules).prepare()
except graphlib.CycleError as error:
    faults.append("these modules form a circle: " + " <- ".join(error.args[1]))

print(*faults, f"{len(table)} folders, {len(modules)} modules, {len(faults)} faults", sep="\n")
sys.exit(bool(faults) or not modules)
