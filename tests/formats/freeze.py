"""Writes the fixtures of a new format, with the kcache on PATH and its Python package.

Usage: freeze.py NEW_FOLDER. tests/system/formats.c reads them. Once released, they never change.
"""

import os
import select
import shutil
import socket
import struct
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
HEAD = struct.Struct("<2sHII")


def kcache(command):
    subprocess.run(["kcache", *command.split()], check=True)


def frame_read(end):
    head = end.recv(HEAD.size, socket.MSG_WAITALL)
    return head and head + end.recv(HEAD.unpack(head)[3], socket.MSG_WAITALL)


def exchange_record(path, command, **settings):
    """Each frame follows a ">" if the client sent it, and a "<" if the daemon did."""
    kcache("verify")  # Starts the daemon.
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as daemon:
        listener.bind(path.name)
        listener.listen()
        daemon.connect("cache/socket")
        environment = os.environ | settings | {"KCACHE_SOCKET": path.name}
        with subprocess.Popen(["kcache", *command.split()], env=environment):
            client = listener.accept()[0]
            with client, path.open("wb") as record:
                while True:
                    sender = select.select([client, daemon], [], [])[0][0]
                    if not (frame := frame_read(sender)):
                        break
                    record.write((b">" if sender is client else b"<") + frame)
                    (daemon if sender is client else client).sendall(frame)


def freeze(out):
    for name, text in PROJECT.items():
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).write_text(text)
    Path("remote").mkdir()
    kcache("prewarm project/m.yaml --set remote=remote -o whole.kcache")
    kcache("export stripped.kcache --strip source,logs")
    kcache("get @k-1 -a 80 -o k-1.cubin")
    kcache("stop")
    for name in ("project", "remote"):
        shutil.copytree(name, out / name)
    for name in ("cache/store.db", "whole.kcache", "stripped.kcache", "k-1.cubin"):
        shutil.copyfile(name, out / Path(name).name)

    request = "project/k.cu -Iproject/include -a 80"
    exchange_record(out / "hit.frames", f"compile {request} -DN=1", KCACHE_NVRTC="none")
    exchange_record(out / "miss.frames", f"compile {request} -DN=3", KCACHE_NVRTC="none")
    exchange_record(out / "show.frames", "show @k-1 -a 80")
    exchange_record(out / "list.frames", "ls")
    exchange_record(out / "compile.frames", f"compile {request} -DN=3")

    kcache("clear")
    kcache(f"compile {request} -DN=4 --compiler nvcc --label by-nvcc")
    job = "'tiny', 'y = x * x', lambda: {'ptx': 'frozen'}, version='1.0', name='square'"
    memoize = f"import kcache; kcache.memoize({job})"
    subprocess.run([sys.executable, "-c", memoize], check=True)
    kcache(f"export {out}/tools.kcache")
    kcache("stop")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir()
    with tempfile.TemporaryDirectory(prefix="kcache-format-") as scratch:
        os.chdir(scratch)
        os.environ.update(KCACHE_DIR="cache", KCACHE_CONFIG=os.devnull)
        freeze(folder)
