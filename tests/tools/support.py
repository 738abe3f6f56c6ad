"""What the tests of nvcc and ptxas share. Each test has its own folder and its own daemon."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ["KCACHE_TEST_BUILD"]).resolve()
KCACHE = str(BUILD / "bin/kcache")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
ARCH = "-arch=sm_90"
KERNEL = '#include "value.h"\nextern "C" __global__ void k(int *p) { *p = VALUE; }\n'

# A sanitizer must be the first library loaded, so a sanitized hook cannot be preloaded into nvcc.
HAS_HOOK = not os.environ.get("KCACHE_TEST_SANITIZE")
needs_hook = (lambda test: test) if HAS_HOOK else (lambda test: None)


@functools.cache
def real_nvcc():
    """Returns nvcc's executable, even if PATH has a script of that name."""
    steps = subprocess.run(
        ["nvcc", "--dryrun", "-E", "-x", "cu", "/dev/null"], capture_output=True, text=True
    )
    return re.search(r"_HERE_=(.*)", steps.stderr)[1] + "/nvcc"


def await_true(condition):
    """Polls until the condition holds. ctest's time limit ends a hang."""
    while not (result := condition()):
        time.sleep(0.01)
    return result


def summary_rows(text):
    """Returns the hits, the misses and the bypasses of each layer in a summary."""
    rows = re.findall(r"^kcache: (\S+) +(\d+) +(\d+) +(\d+) ", text, re.MULTILINE)
    return {layer: tuple(map(int, counts)) for layer, *counts in rows}


class ToolTest(unittest.TestCase):
    def setUp(self):
        # The sources lie outside the temporary folder, unless a test puts them into `self.temp`.
        self.root = Path(tempfile.mkdtemp(prefix="tools-", dir=BUILD))
        self.temp = self.root / "temp"
        self.folder = self.root / "work"
        self.temp.mkdir()
        self.folder.mkdir()
        self.runs = set()
        self.nvcc = real_nvcc()
        self.ptxas = str(Path(self.nvcc).with_name("ptxas"))
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("KCACHE_")}
        self.env.update(
            KCACHE_DIR=str(self.root / "cache"),
            KCACHE_LOG=str(self.root / "log"),
            KCACHE_SYSTEM_SOCKET=str(self.root / "none"),
            XDG_CONFIG_HOME=str(self.root / "config"),
            TMPDIR=str(self.temp),
            PWD=str(self.folder),
            PATH=f"{Path(self.nvcc).parent}:{os.environ['PATH']}",
        )
        self.write("k.cu", KERNEL)
        self.write("value.h", "#define VALUE 1001\n")
        self.addCleanup(shutil.rmtree, self.root)
        self.addCleanup(self.kcache, "stop")

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def read(self, name):
        return (self.folder / name).read_bytes()

    def start(self, *words, cwd=None, env=None, **more):
        return subprocess.Popen(
            [str(word) for word in words],
            cwd=cwd or self.folder,
            env={**self.env, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **more,
        )

    def group_start(self, *words, **more):
        """Starts a process group that ends with the test."""

        def end():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

        process = self.start(*words, start_new_session=True, **more)
        self.addCleanup(end)
        return process

    def finish(self, process, status=0):
        out, err = process.communicate()
        if status is not None:
            self.assertEqual(process.returncode, status, f"{process.args}\n{out}{err}")
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def call(self, *words, status=0, **more):
        return self.finish(self.start(*words, **more), status)

    def kcache(self, *words, **more):
        return self.call(KCACHE, *words, **more)

    def kcache_json(self, command, *words, **more):
        lines = self.kcache(command, "--json", *words, **more).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def stats(self):
        return self.kcache_json("stats")[0]

    def log(self):
        """Returns the lines of KCACHE_LOG since the last call, without their dates."""
        path = self.root / "log"
        lines = path.read_text().splitlines() if path.exists() else []
        path.write_text("")
        return [line.split("]: ", 1)[1] for line in lines]

    def outcomes(self):
        return [line.split()[0] for line in self.log()]

    def expect(self, outcome, *words, note="", **more):
        """Runs the kcache command, and checks the one line that it logs."""
        self.log()
        result = self.kcache(*words, **more)
        lines = self.log()
        self.assertEqual([line.split()[0] for line in lines], [outcome], lines)
        self.assertIn(note, lines[0])
        if outcome == "compiled" and "not stored" not in note:
            self.assertNotIn("not stored", lines[0])
        return result

    def host_compiler(self, name, line):
        """Writes a script that runs a line of shell and then g++. Returns nvcc's option for it."""
        script = f'#!/bin/sh\n{line}\nexec {shutil.which("g++")} "$@"\n'
        return f"-ccbin={self.write(f'{name}/g++', script, 0o755)}"

    def next_run(self):
        """Waits for one more compiler to write $TMPDIR/started. Returns the file `go` beside it."""
        run = await_true(lambda: set(self.temp.glob("*/started")) - self.runs).pop()
        self.runs.add(run)
        return run.with_name("go")

    def machine(self, name):
        """Returns the environment of another machine, which has a store of its own."""
        env = {"KCACHE_DIR": str(self.root / name)}
        self.addCleanup(self.kcache, "stop", env=env)
        return env


def readable_bytes(path):
    """Returns all that somebody could read from a bundle, or from a remote's folder."""
    if path.is_dir():
        parts = [file.read_bytes() for file in path.rglob("*") if file.is_file()]
    else:
        with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as bundle:
            parts = [data for (data,) in bundle.execute("SELECT data FROM blobs")]
    frames = (part[part.index(ZSTD_MAGIC) :] for part in parts if ZSTD_MAGIC in part[:64])
    plain = subprocess.run(["zstd", "-dc"], input=b"".join(frames), capture_output=True, check=True)
    return b"".join([*parts, plain.stdout, b"" if path.is_dir() else path.read_bytes()])
