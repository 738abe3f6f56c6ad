"""The fleet's soak runs every kind of job on machines that share a remote, and kills at random.

The victims are daemons, workers, remote helpers, callers and collectors. Every result is compared
with the plain tool's. In the last quarter nothing is collected, and each result that a machine
reported as compiled and stored must then reach the remote.

With --frameworks, Triton, JAX and PyTorch each get a caller too. KCACHE_TEST_TRITON,
KCACHE_TEST_JAX and KCACHE_TEST_TORCH then name their environments.

Usage: fleet.py BUILD KILLS SEED [--frameworks]
"""

import collections
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

MACHINES, CALLERS, VERSIONS, HANG_SECONDS = 3, 6, 3, 300
VALUE = """
import kcache, random, sys
made = random.Random(sys.argv[1]).randbytes(300000)
value = kcache.get("soak", sys.argv[1], lease=60)
if value is None:
    kcache.put("soak", sys.argv[1], made)
open(sys.argv[2], "wb").write(value or made)
"""
TRITON = """
import sys, triton_kernels as k, v
k.cfg.SCALE = k.tl.constexpr(v.V + float(sys.argv[1]))
open(sys.argv[2], "w").write(k.digest(k.build()))
"""
FRAMEWORK = """
import sys, {0}, v
step = {0}.{1}(lambda x: x * v.V + int(sys.argv[1]))
open(sys.argv[2], "w").write(str(step({0}.{2}(4)).tolist()))
"""
SOURCES = {
    "triton_kernels.py": (Path(__file__).parents[1] / "frameworks/triton_kernels.py").read_text(),
    "with_triton.py": TRITON,
    "with_jax.py": FRAMEWORK.format("jax", "jit", "numpy.arange"),
    "with_torch.py": FRAMEWORK.format("torch", "compile", "arange"),
    "k.cu": '#include "v.h"\nextern "C" __global__ void k(int *p) { *p = V + N; }\n',
    "h.cpp": '#include "v.h"\nint h() { return V + N; }\n',
    "value.py": VALUE,
}
JOBS = {
    "nvrtc": "kcache compile k.cu -a sm_90 -DN={n} --emit=cubin -o {out}",
    "nvcc": "kcache nvcc -ptx k.cu -DN={n} -o {out}",
    "g++": "kcache g++ -c -fPIC h.cpp -DN={n} -o {out}",
    "link": "kcache g++ -shared h.o -Wl,--defsym=n={n} -o {out}",
    "value": f"kcache exec {sys.executable} value.py {{n}} {{out}}",
}

FRAMEWORKS = {
    name: f"kcache exec {os.environ['KCACHE_TEST_' + name.upper()]}/bin/python3"
    f" with_{name}.py {{n}} {{out}}"
    for name in ("triton", "jax", "torch")
    if "--frameworks" in sys.argv
}


def compiled_keys(log):
    """Returns the keys of the entries that the log reports as compiled and stored."""
    lines = re.findall(r"]: compiled .*", log)
    stored = (line for line in lines if "not stored" not in line and "private" not in line)
    return {re.search(r" [0-9a-f]{12,}", line)[0] for line in stored}


class Soak:
    def __init__(self, root, seed):
        self.root, self.chance = root, random.Random(seed)
        self.tally, self.references, self.running = collections.Counter(), {}, set()
        self.promised, self.first_number, self.is_over = collections.defaultdict(set), 0, False
        self.collects = threading.Event()
        self.fleet = [self.machine(f"machine-{number}") for number in range(MACHINES)]
        (root / "remote").mkdir()
        for version in range(VERSIONS):
            folder = root / str(version)
            folder.mkdir()
            versioned = {"v.h": f"#define V {version}000\n", "v.py": f"V = {version + 1}000\n"}
            for name, text in {**SOURCES, **versioned}.items():
                (folder / name).write_text(text)
            subprocess.run(["g++", "-c", "-fPIC", "-DN=0", "h.cpp"], cwd=folder, check=True)

    def machine(self, name, **more):
        paths = {"KCACHE_DIR": name, "KCACHE_REMOTE": "remote", "TMPDIR": "."}
        return {**os.environ, **{key: str(self.root / path) for key, path in paths.items()}, **more}

    def run(self, words, env, version=0, is_mortal=True):
        """Returns None if the process was killed."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(words, env=env, cwd=self.root / str(version), **pipes)
        if is_mortal:
            self.running.add(process)
        output = process.communicate(timeout=HANG_SECONDS)[0]
        self.running.discard(process)
        return None if process.returncode == -signal.SIGKILL else (process.returncode, output)

    def job_run(self, job, env, is_mortal=True, is_plain=False):
        """Returns the result and the log, or None."""
        kind, version, number = job
        with tempfile.TemporaryDirectory(dir=self.root, ignore_cleanup_errors=True) as folder:
            words = {**JOBS, **FRAMEWORKS}[kind].format(n=number, out=f"{folder}/out").split()
            words = words[1:] if is_plain and kind in ("nvcc", "g++", "link") else words
            if kind in FRAMEWORKS:
                own = str(self.root) if is_plain else folder
                path = f"{Path(words[2]).parent}:{env['PATH']}"
                env = {**env, "HOME": folder, "TMPDIR": own, "PATH": path}
                words = words[2:] if is_plain else words
            ending = self.run(words, {**env, "KCACHE_LOG": "stderr"}, version, is_mortal)
            if ending and ending[0]:
                self.fault("failed", f"{job}: {ending[1]}")
            return ending and not ending[0] and (Path(folder, "out").read_bytes(), ending[1])

    def fault(self, kind, text):
        self.tally[kind] += 1
        print(f"soak: {kind}: {text}", file=sys.stderr)

    def reference(self, job):
        if job not in self.references:
            env = self.machine("reference", KCACHE_REMOTE="", KCACHE_RECACHE="1")
            self.references[job] = self.job_run(job, env, False, True)[0]
        return self.references[job]

    def call(self, kinds, machines, chance):
        """Small numbers are likelier, so that machines often want one job at the same time."""
        while not self.is_over:
            is_kept = not self.collects.is_set()
            number = self.first_number + int(chance.expovariate(0.5))
            kind = chance.choice(kinds)
            job = (kind, chance.randrange(VERSIONS), number // (20 if kind in FRAMEWORKS else 1))
            if not (ending := self.job_run(job, chance.choice(machines))):
                continue
            result, log = ending
            self.tally[job[0]] += 1
            if result != self.reference(job):
                self.fault("wrong", f"{job}: {log}")
            if is_kept and compiled_keys(log):
                self.promised[job] |= compiled_keys(log)

    def collect(self):
        while self.collects.is_set():
            ending = self.run(["kcache", "remote", "gc", "--max-size=1M"], self.fleet[0])
            if ending and ending[0]:
                self.fault("failed", f"gc: {ending[1]}")
            self.run(["kcache", "gc", "--max-size=1M"], self.chance.choice(self.fleet))
            time.sleep(0.5)

    def victim_kill(self):
        kind = self.chance.choice(["daemon", "worker or helper", "caller or collector"])
        if kind == "caller or collector":
            if not (callers := list(self.running)):
                return False
            victim = self.chance.choice(callers)
            # A framework runs for so long that it would otherwise never finish.
            if "with_" in " ".join(victim.args) and self.chance.random() > 1 / 50:
                return False
            victim.kill()
        else:
            words = ["kcache", "status", "--json"]
            status = self.run(words, self.chance.choice(self.fleet), is_mortal=False)[1]
            try:
                pid = json.loads(status)["pid"]
                children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                os.kill(
                    pid if kind == "daemon" else int(self.chance.choice(children)), signal.SIGKILL
                )
            except (OSError, LookupError, ValueError):
                return False
        self.tally[f"killed a {kind}"] += 1
        return True

    def kill(self, kills):
        roles = [(list(JOBS), [env]) for env in (self.fleet * CALLERS)[:CALLERS]]
        roles += [([name], self.fleet) for name in FRAMEWORKS]
        callers = [
            threading.Thread(target=self.call, args=(*role, random.Random(self.chance.random())))
            for role in roles
        ]
        collector = threading.Thread(target=self.collect)
        self.collects.set()
        for thread in (collector, *callers):
            thread.start()
        for count in range(kills):
            self.first_number = count // 50
            if count == kills * 3 // 4:
                self.collects.clear()
                collector.join()
            while not self.victim_kill():
                time.sleep(0.01)
            time.sleep(self.chance.expovariate(8))
        self.is_over = True
        for thread in callers:
            thread.join()

    def check(self):
        for env in self.fleet:
            for words in (["stop"], ["verify"], ["stop"]):
                status, output = self.run(["kcache", *words], env, is_mortal=False)
                if status:
                    self.fault("failed", output)
        reader = self.machine("reader", KCACHE_REMOTE_READ_ONLY="1")
        for job, keys in self.promised.items():
            result, log = self.job_run(job, reader, False)
            # A framework makes many entries, and may compile those that were never promised.
            compiled = keys & compiled_keys(log) if job[0] in FRAMEWORKS else "]: compiled " in log
            if result != self.reference(job) or compiled:
                self.fault("lost", f"{job}: {log}")
        self.tally["found in the remote"] = len(self.promised)


def main():
    build, kills, seed = Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3])
    os.environ.update(
        PATH=f"{build}/bin:{os.environ['PATH']}",
        PYTHONPATH=str(Path(__file__).resolve().parents[2] / "python"),
        LD_LIBRARY_PATH=f"{build}/lib",
        KCACHE_CONFIG=os.devnull,
    )
    with tempfile.TemporaryDirectory(dir=build) as folder:
        soak = Soak(Path(folder), seed)
        threading.excepthook = lambda info: soak.fault("failed", repr(info.exc_value))
        soak.kill(kills)
        soak.check()
    print(*(f"{name}: {count}" for name, count in sorted(soak.tally.items())), sep="\n")
    sys.exit(any(soak.tally[kind] for kind in ("wrong", "failed", "lost")))


if __name__ == "__main__":
    main()
