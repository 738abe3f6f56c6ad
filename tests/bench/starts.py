"""Times the starts of programs, each in a new HOME, TMPDIR and working folder.

Usage: starts.py [PROGRAM...]. ROUNDS says how often each warm start is timed.
"""

import importlib.util
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FRAMEWORKS = Path(__file__).resolve().parents[1] / "frameworks"
ROUNDS = int(os.environ.get("ROUNDS", "3"))
PROGRAMS = {
    "variants": ["with_triton.py"],
    "autotune": ["with_triton.py", "tune"],
    "compile": ["with_torch_compile.py"],
    "max-autotune": ["with_max_autotune.py"],
    "transformers": ["with_transformers.py"],
    "extension": ["with_torch_extension.py"],
    "jax": ["with_jax.py"],
    "cudnn": ["with_cudnn.py"],
    "numba": ["with_numba.py"],
}
EXEC = ["kcache", "exec", "--summary"]


def container():
    """Returns the environment of a new container."""
    folder = tempfile.mkdtemp(dir=os.getcwd())
    return {**os.environ, "HOME": folder, "TMPDIR": folder, "PWD": folder}


def program_run(program, env, *launcher):
    """Returns the seconds of the program's work, its other output, and kcache's summary."""
    words = [*launcher, sys.executable, FRAMEWORKS / program[0], *program[1:]]
    run = subprocess.run(words, capture_output=True, text=True, env=env, cwd=env["PWD"])
    assert run.returncode == 0, run.stderr[-4000:]
    if launcher:
        subprocess.run(["kcache", "stop"], check=True, capture_output=True, env=env)
    *result, seconds = run.stdout.splitlines()[-1].split()
    summary = re.findall(r"^kcache: (?!total)(\S+ +\d.*)", run.stderr, re.MULTILINE)
    return float(seconds), result, summary


def row_print(name, title, runs):
    times, results, summaries = zip(*runs)
    each = " ".join(f"{time:.2f}" for time in times)
    head = f"{name:<13}{title:<20}{statistics.median(times):7.2f} s ({each})"
    print(head, *results[-1], *(f"\n    {line}" for line in summaries[-1]), flush=True)


def own_cache():
    """Returns a container whose frameworks keep all that they can."""
    env = {**container(), "TRITON_CACHE_AUTOTUNING": "1"}
    env["JAX_COMPILATION_CACHE_DIR"] = f"{env['HOME']}/jax"
    return {**env, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


def compare(name, program):
    """The warm starts take turns, so that a change in the machine's load affects them alike."""
    own = own_cache()
    store = {"KCACHE_DIR": os.path.abspath(f"{name}-store")}
    remote = {"KCACHE_REMOTE": tempfile.mkdtemp(dir=os.getcwd())}
    row_print(name, "alone", [program_run(program, own)])
    cold = program_run(program, {**container(), **store, **remote}, *EXEC, "--tag=run")
    row_print(name, "cold store", [cold])
    export = ["kcache", "export", "--tag=run", os.path.abspath(f"{name}.kcache")]
    subprocess.run(export, check=True, capture_output=True, env={**os.environ, **store})

    warm = [
        (program_run(program, own), program_run(program, {**container(), **store}, *EXEC))
        for _ in range(ROUNDS)
    ]
    for title, runs in zip(("its own cache warm", "warm store"), zip(*warm)):
        row_print(name, title, runs)
    for title, source in (("seed", {"KCACHE_SEEDS": export[-1]}), ("remote", remote)):
        row_print(name, title, [program_run(program, {**container(), **source}, *EXEC)])


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ("PYTHONDONTWRITEBYTECODE", "KCACHE_DIR", "XDG_CACHE_HOME"):
            os.environ.pop(name, None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{folder}/bytecode")
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if not sys.argv[1:]:  # This fills the page and bytecode caches.
            program_run(PROGRAMS["transformers"], container(), *EXEC)
        for name in sys.argv[1:] or PROGRAMS:
            compare(name, PROGRAMS[name])


if all(map(importlib.util.find_spec, ("torch", "transformers"))) and shutil.which("nvidia-smi"):
    main()
else:
    print("skipped the starts: they need a GPU, PyTorch and transformers")
