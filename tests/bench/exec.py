"""Measures what `kcache exec` costs a program without NVRTC, and what it saves a CuPy script."""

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


def script_time(home, *prefix):
    """Returns the seconds of the whole process, and of its work after imports and CUDA start-up."""
    start = time.perf_counter()
    environment = {**os.environ, "HOME": home}
    words = [*prefix, sys.executable, SCRIPT]
    run = subprocess.run(words, env=environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, float(run.stderr.split()[-1])


def row_print(title, runs):
    whole, work = map(statistics.median, zip(*runs))
    print(f"{title:36} {whole:6.2f} s in all, {work:6.2f} s of work")


def cupy_compare(folder):
    def fresh():
        return tempfile.mkdtemp(dir=folder)

    # Caches Python's bytecode before timing, as pip does, even if the packages are read-only.
    os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    warm = fresh()
    try:
        script_time(warm)
    except subprocess.CalledProcessError:
        print("skipped the CuPy script: it needs a GPU and CuPy")
        return
    row_print("CuPy alone, its cache empty", [script_time(fresh()) for _ in range(3)])
    row_print("kcache exec, both caches empty", [script_time(fresh(), "kcache", "exec")])
    row_print(
        "kcache exec, CuPy's cache empty",
        [script_time(fresh(), "kcache", "exec") for _ in range(7)],
    )
    row_print("CuPy alone, its cache warm", [script_time(warm) for _ in range(7)])


with tempfile.TemporaryDirectory() as scratch:
    os.environ["KCACHE_DIR"] = f"{scratch}/kcache"
    start_up()
    cupy_compare(scratch)
