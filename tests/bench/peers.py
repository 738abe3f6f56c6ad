"""Measures the time from source to a loaded kernel in Python, with kcache and with its peers.

The peers are CuPy's cache, cuda.core's cache and a bare file. Each route runs in its own fresh
processes, and each process loads each kernel once. A route's first process only fills its cache.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNELS = Path(__file__).parents[2] / "kernels"
SUBJECTS = {"vector_add": ("vector.cu", 100), "block_sort": ("block_sort.cu", 12)}
ROUNDS = 5


def by_kcache():
    import kcache

    return lambda source, name: kcache.compile(source).load().kernel(name)


def by_cupy():
    import cupy

    return lambda source, name: cupy.RawModule(code=source).get_function(name)


def by_core():
    from cuda.bindings import driver
    from cuda.core import Device, Program, ProgramOptions
    from cuda.core.utils import FileStreamProgramCache

    options = ProgramOptions(arch=f"sm_{Device().arch}")
    cache = FileStreamProgramCache("core")

    def load(source, name):
        code = Program(source, "c++", options=options).compile("cubin", cache=cache)
        kernel = code.get_kernel(name)
        # Forces the load, which cuda.core alone would put off until the first launch.
        return kernel, driver.cuKernelGetFunction(kernel.handle)

    return load


def by_file():
    from cuda.bindings import driver

    def load(source, name):
        with open(f"{name}.cubin", "rb") as file:
            _, module = driver.cuModuleLoadData(file.read())
        return driver.cuModuleGetFunction(module, name.encode())

    return load


ROUTES = {
    "kcache, daemon not running": by_kcache,
    "kcache, daemon restarted": by_kcache,
    "kcache": by_kcache,
    "kcache, from KCACHE_SOCKET": by_kcache,
    "CuPy's cache": by_cupy,
    "cuda.core's cache": by_core,
    "bare file": by_file,
}


def variants(kernel):
    file, count = SUBJECTS[kernel]
    source = (KERNELS / file).read_text()
    return [(f"#define {kernel} {kernel}_{i}\n{source}", f"{kernel}_{i}") for i in range(count)]


def child(route, kernel):
    from cuda.core import Device

    if "KCACHE_SOCKET" in route:
        os.environ["KCACHE_SOCKET"] = f"{os.environ['KCACHE_DIR']}/socket"
    Device().set_current()
    load = ROUTES[route]()
    kept, samples = [], []
    for source, name in variants(kernel):
        start = time.perf_counter()
        kept.append(load(source, name))
        samples.append(1000 * (time.perf_counter() - start))
    print(json.dumps(samples))


def command(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def route_run(route, kernel):
    if "daemon" in route:
        command("kcache", "stop")
    if "restarted" in route:
        command("kcache", "ls")
    if "KCACHE_SOCKET" in route:  # Its answers last only as long as the daemon runs.
        command(sys.executable, __file__, route, kernel)
        command("kcache", "ls")
    return json.loads(command(sys.executable, __file__, route, kernel))


def subject_run(kernel):
    import kcache

    artifacts = kcache.compile_many(kcache.Request(source) for source, _ in variants(kernel))
    for artifact, (_, name) in zip(artifacts, variants(kernel)):
        Path(f"{name}.cubin").write_bytes(artifact.cubin)
    # cuda.core does not cache a kernel that has an include path.
    routes = [route for route in ROUTES if "core" not in route or kernel == "vector_add"]
    rounds = [[route_run(route, kernel) for route in routes] for _ in range(1 + ROUNDS)]
    print(f"\n{SUBJECTS[kernel][0]} from Python")
    for route, runs in zip(routes, zip(*rounds[1:])):
        rest = sorted(sample for run in runs for sample in run[1:])
        print(
            f"  {route:28} {statistics.median(rest):8.3f}  p99 {rest[len(rest) * 99 // 100]:8.3f}"
            f"  a process's first {statistics.median(run[0] for run in runs):8.3f}"
        )


def main():
    probe = [sys.executable, "-c", "import cupy, cuda.core; cuda.core.Device().set_current()"]
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        print("\nskipped Python's peers: they need a GPU, CuPy and cuda.core")
        return
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for name in ("KCACHE_DIR", "CUPY_CACHE_DIR", "PYTHONPYCACHEPREFIX"):
            os.environ[name] = f"{scratch}/{name}"
        for kernel in SUBJECTS:
            subject_run(kernel)
        command("kcache", "stop")


if sys.argv[1:]:
    child(*sys.argv[1:])
else:
    main()
