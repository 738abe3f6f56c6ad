"""Copies the licence of each packaged library from conda's records.

Usage: licenses.py PREFIX FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

prefix, folder = map(Path, sys.argv[1:])
shipped = {f"lib/{library.name}" for library in folder.glob("*.so*")}
for path in sorted(prefix.glob("conda-meta/*.json")):
    record = json.loads(path.read_text("utf-8"))
    if shipped.isdisjoint(record["files"]) and record["name"] != "xxhash":  # That is compiled in.
        continue
    target = folder / "licenses" / record["name"]
    texts = Path(record["link"]["source"], "info/licenses")
    if texts.is_dir():
        shutil.copytree(texts, target)
    target.mkdir(parents=True, exist_ok=True)
    (target / "SUMMARY").write_text(
        f"{record['name']} {record['version']}, as conda-forge builds it: {record['license']}\n"
    )
