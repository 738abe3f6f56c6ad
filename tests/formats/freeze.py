"""Writes the fixtures of a new format, with the kcache on PATH and its Python package.

Usage: freeze.py NEW_FOLDER. tests/system/formats.c reads them. Once released, they never change.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = {
    "k.cu": '#include <v.h>\nextern "C" __global__ void probe(int *out) { *out = VALUE; }\n',
    "include/v.h": "#define VALUE (100 + N)\n",
    "m.yaml": "archs: [sm_80]\n"
    "kernels: [{source: k.cu, include: [include], defines: {N: [1, 2]}, label: 'k-{N}'}]\n",
}
VALUES = """\
import kcache

for name in ("first", "second"):
    value = kcache.get("frozen", name, lease=60)
    if not value:
        kcache.put("frozen", name, name)
    print(kcache.get("frozen", name), bool(value))
"""


def kcache(command):
    subprocess.run(["kcache", *command.split()], check=True)


def freeze_signed(out):
    """The remote also gets a lease, the records of a run and a list of uses."""
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", "farm.key"], check=True)
    subprocess.run(
        ["openssl", "pkey", "-in", "farm.key", "-pubout", "-out", out / "farm.pem"], check=True
    )
    os.environ.update(
        KCACHE_DIR="farm", KCACHE_REMOTE="signed-remote", KCACHE_SIGNING_KEY="farm.key"
    )
    Path("values.py").write_text(VALUES)
    subprocess.run(["kcache", "exec", sys.executable, "values.py"], check=True)
    kcache("prewarm project/m.yaml -o signed.kcache")
    kcache("stop")
    shutil.copytree("signed-remote", out / "signed-remote")
    for name in ("signed.kcache", "values.py"):
        shutil.copyfile(name, out / name)


def freeze(out):
    for name, text in PROJECT.items():
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).write_text(text)
    Path("remote").mkdir()
    kcache("prewarm project/m.yaml --set remote=remote -o whole.kcache")
    kcache("import whole.kcache")
    kcache("export --all stripped.kcache --strip source,logs")
    kcache("get @k-1 -a 80 -o k-1.cubin")
    kcache("stop")
    for name in ("project", "remote"):
        shutil.copytree(name, out / name)
    for name in ("cache/store.db", "whole.kcache", "stripped.kcache", "k-1.cubin"):
        shutil.copyfile(name, out / Path(name).name)

    request = "project/k.cu -Iproject/include -a 80"

    kcache("clear --all")
    kcache(f"compile {request} -DN=4 --compiler nvcc --label by-nvcc")
    job = "'tiny', 'y = x * x', lambda: {'ptx': 'frozen'}, version='1.0', name='square'"
    memoize = f"import kcache; kcache.memoize({job})"
    subprocess.run([sys.executable, "-c", memoize], check=True)
    kcache(f"export --all {out}/tools.kcache")
    kcache("stop")
    freeze_signed(out)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir()
    with tempfile.TemporaryDirectory(prefix="kcache-format-") as scratch:
        os.chdir(scratch)
        os.environ.update(KCACHE_DIR="cache", KCACHE_CONFIG=os.devnull)
        freeze(folder)
