"""Times fleets of machines that share SeaweedFS behind 30 ms of delay, and the cost of signatures.

Usage: fleet.py [ROW...]. A machine is a store of its own. The machines share this host's cores.
"""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
import seaweed

MACHINES, KERNELS, REVISIONS = 16, 150, 1000
IN_TURN = f"""
import ctypes, sys, time
nvrtc, start = ctypes.CDLL("libnvrtc.so"), time.perf_counter()
for n in range({KERNELS} if len(sys.argv) < 2 else int(sys.argv[1])):
    source = b'extern "C" __global__ void k(int *p) {{ *p = %d; }}' % n
    program, options = ctypes.c_void_p(), (ctypes.c_char_p * 1)(b"-arch=sm_90")
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"k.cu", 0, None, None)
    assert not nvrtc.nvrtcCompileProgram(program, 1, options)
print(time.perf_counter() - start)
"""
TIMED_GETS = """
import kcache, statistics, sys, time
times = []
for n in range(21):
    start = time.perf_counter()
    assert kcache.get("bench", f"{sys.argv[1]} {n}")
    times.append(time.perf_counter() - start)
print(statistics.median(times))
"""
PUTS = """
import kcache, os
for size in (4096, 10**7):
    for n in range(21):
        kcache.put("bench", f"{size} {n}", os.urandom(size))
"""


def run(env, *words):
    return subprocess.run(words, env=env, check=True, capture_output=True, text=True).stdout


def ask(env, command):
    return json.loads(run(env, "kcache", command, "--json"))


@contextlib.contextmanager
def machines(remote, count=1):
    folder = tempfile.mkdtemp(dir=os.getcwd())
    fleet = [{**os.environ, **remote, "KCACHE_DIR": f"{folder}/{n}"} for n in range(count)]
    yield fleet
    for env in fleet:
        run(env, "kcache", "stop")
    shutil.rmtree(folder)


def together(fleet, *words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return [subprocess.Popen(words, env=env, **quiet) for env in fleet]


def fleet_time(remote, count, words, kill_after=None):
    """Returns the seconds until the last machine has its result, and how many compiled."""
    with machines(remote, count) as fleet:
        start = time.perf_counter()
        if kill_after:
            doomed = fleet.pop()
            (holder,) = together([doomed], *words)
            time.sleep(1.5)  # The first machine has taken the lease by now.
        callers = together(fleet, *words)
        if kill_after:
            time.sleep(kill_after - 1.5)
            daemon = ask(doomed, "status")["pid"]
            holder.send_signal(signal.SIGSTOP)
            os.kill(daemon, signal.SIGKILL)
            holder.kill()
        assert not any([caller.wait() for caller in callers])
        seconds = time.perf_counter() - start
        return seconds, sum(ask(env, "stats")["compiles"] for env in fleet)


def slow_kernel(far, near):
    steps = "".join(f"x = x * p[{n % 97}] + __sinf(x + {n});" for n in range(9000))
    Path("slow.cu").write_text(f"__global__ void k(float *p) {{ float x = 0; {steps} *p = x; }}\n")
    for compiler in ("nvrtc", "nvcc"):
        words = ["kcache", "compile", "slow.cu", "-a", "sm_90", f"--compiler={compiler}"]
        alone, _ = fleet_time({}, 1, words)
        seconds, compiles = fleet_time(far(compiler), MACHINES, words)
        print(f"{compiler}: alone {alone:.1f} s, the fleet {seconds:.1f} s, {compiles} compiled")
        seconds, compiles = fleet_time(far(f"{compiler}-killed"), MACHINES, words, alone / 2)
        print(f"{compiler}, the holder killed halfway: {seconds:.1f} s, {compiles} more compiled")


def revisions(far, near):
    Path("k.cu").write_text('#include "v.h"\nextern "C" __global__ void k(int *p) { *p = V; }\n')
    words = ["kcache", "compile", "k.cu", "-a", "compute_90"]
    with machines(near("revisions")) as (writer,):
        for value in range(REVISIONS):
            Path("v.h").write_text(f"#define V {value}\n")
            run(writer, *words)
    Path("v.h").write_text("#define V 0\n")
    with machines({**far("revisions"), "KCACHE_REMOTE_READ_ONLY": "1"}) as (reader,):
        far.proxy.requests.clear()
        start = time.perf_counter()
        run(reader, *words, "--cached-only")
        seconds, count = time.perf_counter() - start, len(far.proxy.requests)
        print(f"the oldest of {REVISIONS} revisions: {count} requests, {seconds:.2f} s")


def small_kernels(far, near):
    Path("in_turn.py").write_text(IN_TURN)
    words = ["kcache", "exec", sys.executable, "in_turn.py"]
    times = {title: [] for title in ("cold", "warm store", "from the remote")}
    for turn in range(3):
        with machines(far(f"small-{turn}")) as (first,):
            times["cold"].append(float(run(first, *words)))
            times["warm store"].append(float(run(first, *words)))
        with machines(far(f"small-{turn}")) as (second,):
            times["from the remote"].append(float(run(second, *words)))
    for title, each in times.items():
        print(f"{KERNELS} kernels in turn, {title}: {statistics.median(each):.2f} s")


def cold_fleet(far, near):
    Path("in_turn.py").write_text(IN_TURN)
    words = ["kcache", "exec", sys.executable, "in_turn.py", "40"]
    runs = [fleet_time(far(f"cold-{turn}"), 4, words) for turn in range(5)]
    seconds, compiles = (statistics.median(each) for each in zip(*runs))
    print(f"4 cold machines, 40 small kernels: {seconds:.2f} s, {compiles} compiles")


def signatures(far, near):
    """A folder stands in for the remote, so that no network hides the cost."""
    run(None, "openssl", "genpkey", "-algorithm", "ed25519", "-out", "farm.key")
    run(None, "openssl", "pkey", "-in", "farm.key", "-pubout", "-out", "farm.pem")
    remote = {"KCACHE_REMOTE": tempfile.mkdtemp(dir=os.getcwd())}
    with machines({**remote, "KCACHE_SIGNING_KEY": "farm.key"}) as (farm,):
        run(farm, sys.executable, "-c", PUTS)
    for size in ("4096", "10000000"):
        times = {"": [], "farm.pem": []}
        for keys in [*times] * 5:
            with machines({**remote, "KCACHE_TRUSTED_KEYS": keys}) as (reader,):
                times[keys].append(float(run(reader, sys.executable, "-c", TIMED_GETS, size)))
        plain, verified = (1000 * statistics.median(each) for each in times.values())
        print(f"a remote hit of {size} bytes: {plain:.2f} ms, and {verified:.2f} ms verified")


def main():
    rows = (slow_kernel, revisions, small_kernels, cold_fleet, signatures)
    with seaweed.server() as port:

        def far(prefix):
            return seaweed.environment(far.proxy.port, prefix)

        time.sleep(25)  # A new SeaweedFS holds up conditional writes for about 20 s.
        far.proxy = seaweed.DelayingProxy(port, 0.03)
        for row in rows:
            if row.__name__ in sys.argv[1:] or not sys.argv[1:]:
                row(far, lambda prefix: seaweed.environment(port, prefix))


if __name__ == "__main__":
    main()
