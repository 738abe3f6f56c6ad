"""Times nvcc through kcache, beside plain nvcc, and ccache and sccache if they are on PATH."""

import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KCACHE = shutil.which("kcache")
HITS, MISSES = 21, 7


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def seconds(*words):
    start = time.perf_counter()
    run(*words)
    return time.perf_counter() - start


def show(name, value, baseline=None):
    ratio = f"{baseline / value:8.2f} times as fast" if baseline else ""
    print(f"  {name:<34}{value * 1000:10.1f} ms{ratio}", flush=True)


def compare(nvcc, mode, source):
    """Plain runs and misses take turns, so that both see the same machine."""
    print(f"nvcc {mode} {source}")
    words = [nvcc, mode, "-arch=sm_90", source, "-o", "out"]
    plain, misses = [], []
    for number in range(MISSES):
        plain.append(seconds(*words, f"-DRUN={number}"))
        misses.append(seconds(KCACHE, *words, f"-DRUN={number}"))
    baseline = statistics.median(plain)
    show("plain", baseline)
    show("kcache, miss", statistics.median(misses), baseline)
    peers = {name: [name] for name in ("ccache", "sccache") if shutil.which(name)}
    for name, launcher in {"kcache": [KCACHE], "kcache exec": [KCACHE, "exec"], **peers}.items():
        run(*launcher, *words)
        times = [seconds(*launcher, *words)]
        times += [seconds(*launcher, *words) for _ in range(HITS - 1 if times[0] < 0.2 else 2)]
        show(f"{name}, second call", statistics.median(times), baseline)


def eight_at_once(nvcc):
    run(KCACHE, "clear")
    words = [KCACHE, "exec", "--summary", "sh", "-c"]
    line = f"for i in 1 2 3 4 5 6 7 8; do {nvcc} -cubin sort.cu -o $i.cubin & done; wait"
    summary = subprocess.run([*words, line], check=True, capture_output=True, text=True).stderr
    print(f"8 processes, one cold kernel: {summary.strip()}")


def cupy_in_a_new_container():
    """The warm run has a new daemon and an empty store, and gets its entries from a bundle."""
    print('CuPy\'s backend="nvcc", four CUB kernels')

    def compile_seconds(*launcher):
        os.environ["CUPY_CACHE_DIR"] = tempfile.mkdtemp(dir=".")
        program = ROOT / "tests/frameworks/with_cupy_nvcc.py"
        return float(run(*launcher, sys.executable, program))

    baseline = compile_seconds()
    show("plain", baseline)
    show("kcache exec, cold", compile_seconds(KCACHE, "exec"), baseline)
    run(KCACHE, "export", "--all", "all.kcache")
    run(KCACHE, "stop")
    show("kcache exec, store on a volume", compile_seconds(KCACHE, "exec"), baseline)
    run(KCACHE, "stop")
    os.environ.update(KCACHE_DIR=os.path.abspath("new"), KCACHE_SEEDS=os.path.abspath("all.kcache"))
    show("kcache exec, bundle only", compile_seconds(KCACHE, "exec"), baseline)


def main():
    words = ["nvcc", "--dryrun", "-E", "-x", "cu", "/dev/null"]
    steps = subprocess.run(words, capture_output=True, text=True)
    nvcc = steps.stderr.split("_HERE_=")[1].split("\n")[0] + "/nvcc"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ("KCACHE_DIR", "CCACHE_DIR", "SCCACHE_DIR"):
            os.environ[name] = f"{folder}/{name}"
        os.environ["SCCACHE_SERVER_UDS"] = f"{folder}/sccache.socket"
        os.mkdir("project")
        os.chdir("project")
        shutil.copy(ROOT / "kernels/block_sort.cu", "sort.cu")
        shutil.copy(ROOT / "kernels/saxpy.cu", "saxpy.cu")
        try:
            for mode, source in (("-cubin", "sort.cu"), ("-c", "sort.cu"), ("-cubin", "saxpy.cu")):
                compare(nvcc, mode, source)
            eight_at_once(nvcc)
            if importlib.util.find_spec("cupy"):
                cupy_in_a_new_container()
        finally:
            run(KCACHE, "stop")
            if shutil.which("sccache"):
                subprocess.run(["sccache", "--stop-server"], capture_output=True)


if __name__ == "__main__":
    main()
