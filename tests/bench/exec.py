"""What `kcache exec` costs a program that has no use for it, and what it saves a CuPy script."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "frameworks" / "with_cupy.py"


def start_time(words, environment):
    start = time.perf_counter()
    os.waitpid(os.posix_spawnp(words[0], words, environment), 0)
    return time.perf_counter() - start


def start_up():
    preload = subprocess.check_output(["kcache", "exec", "printenv", "LD_PRELOAD"], text=True)
    ways = [
        (["/bin/true"], dict(os.environ)),
        (["/bin/true"], {**os.environ, "LD_PRELOAD": preload.strip()}),
        (["kcache", "exec", "/bin/true"], dict(os.environ)),
    ]
    rounds = [[start_time(*way) for way in ways] for _ in range(500)]
    plain, hooked, executed = (1000 * statistics.median(times) for times in zip(*rounds))
    print(f"/bin/true starts later by {hooked - plain:.2f} ms with the hook,", end=" ")
    print(f"and by {executed - plain:.2f} ms through kcache exec")


def script_time(title, *prefix):
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        run = subprocess.run(
            [*prefix, sys.executable, SCRIPT],
            env={**os.environ, "HOME": home},
            capture_output=True,
            text=True,
        )
        print(
            f"{title:18} {time.perf_counter() - start:6.2f} s in all;",
            *run.stderr.splitlines()[-2:],
        )
    return run.returncode == 0


with tempfile.TemporaryDirectory() as folder:
    os.environ["KCACHE_DIR"] = folder
    start_up()
    # Python's bytecode is cached beforehand, as pip leaves it, even where it cannot be written.
    os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if script_time("first run") and script_time("CuPy alone"):
        for title in ("kcache exec, cold", "kcache exec, warm", "kcache exec, warm"):
            script_time(title, "kcache", "exec", "--summary")
