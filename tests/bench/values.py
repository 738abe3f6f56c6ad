"""Times hits on large values beside reading a file, and how long a gc holds up other work."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import kcache

TIMED = """
import kcache, sys, time
kcache.get("bench", "small")
start = time.perf_counter()
value = open("value", "rb").read() if sys.argv[1] == "file" else kcache.get("bench", sys.argv[1])
print(time.perf_counter() - start)
assert value
"""


def command(*words):
    subprocess.run(["kcache", *words], check=True, capture_output=True)


def timed(argument, **env):
    """Each hit is the first of its size in a fresh process."""
    words = [sys.executable, "-c", TIMED, argument]
    times = [float(subprocess.check_output(words, env={**os.environ, **env})) for _ in range(9)]
    return f"{1000 * statistics.median(times):8.1f}"


def hits():
    print("\nMilliseconds   a file      hit   through the socket")
    kcache.put("bench", "small", b"x")
    for megabytes in (10, 50, 100):
        value = os.urandom(megabytes * 10**6)
        Path("value").write_bytes(value)
        key = str(megabytes)
        kcache.put("bench", key, value)
        print(f"{megabytes:>9} MB", timed("file"), timed(key), timed(key, KCACHE_PUBLISH="0"))


def gc():
    command("clear")
    for number in range(2000):
        kcache.put("bench", f"old {number}", os.urandom(500000))
    start, waits = time.perf_counter(), []
    with subprocess.Popen(["kcache", "gc", "--max-size=500M"]) as collector:
        while collector.poll() is None:
            before = time.perf_counter()
            kcache.put("bench", f"new {len(waits)}", b"x")
            waits.append(time.perf_counter() - before)
            time.sleep(0.05)
    print(f"that gc took {time.perf_counter() - start:.1f} s, and a put {max(waits):.2f} s at most")


if __name__ == "__main__":
    os.environ.update(KCACHE_DIR="values", KCACHE_CONFIG=os.devnull)
    hits()
    gc()
    command("stop")
