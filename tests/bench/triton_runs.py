"""Times Triton and torch.compile as in a new container: the frameworks' own caches start empty."""

import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FRAMEWORKS = Path(__file__).resolve().parents[1] / "frameworks"
ROUNDS = int(os.environ.get("ROUNDS", "3"))
EXEC = ["kcache", "exec", "--summary"]


def kcache(*words):
    subprocess.run(["kcache", *words], check=True, capture_output=True)


def program_run(program, *launcher, keep=False):
    """Returns the seconds of the program's work, its other output, and kcache's summary."""
    if not keep:
        shutil.rmtree("own", ignore_errors=True)
    if launcher:
        kcache("stop")
    words = [*launcher, sys.executable, FRAMEWORKS / program]
    run = subprocess.run(words, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    *result, seconds = run.stdout.split()
    summary = [line for line in run.stderr.splitlines() if line.startswith("kcache: ")]
    return float(seconds), result, summary[:-1]


def compare(program):
    rows = {}
    for _ in range(ROUNDS):
        kcache("clear")
        runs = {
            "alone": program_run(program),
            "its own cache warm": program_run(program, keep=True),
            "kcache exec, cold store": program_run(program, *EXEC),
            "kcache exec, warm store": program_run(program, *EXEC),
        }
        for title, run in runs.items():
            rows.setdefault(title, []).append(run)
    print(program)
    for title, runs in rows.items():
        times, results, summaries = zip(*runs)
        each = " ".join(f"{time:.2f}" for time in times)
        print(f"  {title:<26}{statistics.median(times):7.2f} s ({each})", *results[-1], end=" ")
        print(*summaries[-1], flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            KCACHE_DIR=f"{folder}/kcache",
            TRITON_CACHE_DIR=f"{folder}/own/triton",
            TORCHINDUCTOR_CACHE_DIR=f"{folder}/own/inductor",
            PYTHONPYCACHEPREFIX=f"{folder}/bytecode",
        )
        try:
            program_run("with_torch_compile.py", *EXEC)  # This fills the page and bytecode caches.
            compare("with_triton.py")
            compare("with_torch_compile.py")
        finally:
            kcache("stop")


if importlib.util.find_spec("torch") and shutil.which("nvidia-smi"):
    main()
else:
    print("skipped Triton: it needs a GPU and PyTorch")
