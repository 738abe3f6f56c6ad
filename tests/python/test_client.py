"""Tests the parts of the Python package that need no GPU."""

import copy
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

import kcache

ROOT = Path(__file__).parents[2]
PLUGINS = ROOT / "examples" / "plugins"
PROBE = 'extern "C" __global__ void probe(int *out) { *out = VALUE; }'
ENDLESS = """
template <int D, long N> struct S { enum { v = S<D - 1, 2 * N>::v ^ S<D - 1, 2 * N + 1>::v }; };
template <long N> struct S<0, N> { enum { v = 1 }; };
__global__ void k(int *out) { *out = S<40, 1>::v; }
"""


def command(*words):
    return json.loads(subprocess.check_output(["kcache", *map(str, words), "--json"]))


def await_compiles(count):
    while command("status")["compiling"] != count:
        time.sleep(0.005)


def probe(value):
    return kcache.compile(PROBE, arch="sm_80", options=[f"-DVALUE={value}"]).ptx


class ClientTest(unittest.TestCase):
    def setUp(self):
        command("clear", "--all")

    def test_compile_then_hit_shares_the_entry_with_the_command(self):
        path = ROOT / "kernels" / "half.cu"
        first = kcache.compile(path=path, arch=90)
        self.assertEqual(
            (first.outcome, first.arch, first.kernels), ("compiled", "sm_90", ["half_axpy"])
        )
        self.assertEqual(first.cubin[:4], b"\x7fELF")
        self.assertIsNone(first.ltoir)
        self.assertEqual(kcache.compile(path=str(path), arch="9.0").outcome, "hit")
        self.assertEqual(command("compile", path, "-a", "90")["key"], first.key)

    def test_memoize_makes_outputs_once_and_passes_exceptions_through(self):
        def fail():
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt) as caught:
            kcache.memoize("tiny", "source", fail)
        self.assertIsNone(caught.exception.__context__)
        for bad in ([], {"ir": 5}):
            self.assertRaises(TypeError, kcache.memoize, "tiny", "source", lambda bad=bad: bad)
        self.assertRaisesRegex(kcache.Error, "added none", kcache.memoize, "tiny", "source", dict)

        made = {"ir": "café", "cubin": bytearray(b"a\0b"), "empty": b""}
        for outcome, make in (("compiled", lambda: made), ("hit", fail)):
            artifact = kcache.memoize("tiny", b"source", make, name="k", arch=90, options=["-O3"])
            self.assertEqual((artifact.outcome, artifact.arch), (outcome, "sm_90"))
            self.assertEqual(artifact.outputs, {**made, "ir": "café".encode()})

    def test_get_returns_what_put_last_stored_under_the_same_key(self):
        self.assertIsNone(kcache.get("pair", "key", lease=5))
        kcache.put("pair", "key", None)
        self.assertIsNone(kcache.get("pair", "key"))
        for value, stored in (("café", "café".encode()), (b"a\0b", b"a\0b"), (b"", b"")):
            kcache.put("pair", b"key", value, made_in=2)
            self.assertEqual(kcache.get("pair", "key", lease=5), stored)
        self.assertIsNone(kcache.get("pair", "key", version="2"))
        self.assertRaises(TypeError, kcache.put, "pair", "key", 5)

    def test_compile_takes_headers_and_name_expressions_and_returns_warnings(self):
        artifact = kcache.compile(
            '#include "t.h"\n#warning café',
            arch="80",
            names=["t<3>"],
            headers={"t.h": "template <int> __global__ void t() {}"},
        )
        self.assertEqual(artifact.lowered_name("t<3>"), "_Z1tILi3EEvv")
        self.assertIn("#warning", artifact.log)
        self.assertRaises(kcache.NotFoundError, artifact.lowered_name, "u")

    def test_error_is_an_exception_with_the_log(self):
        with self.assertRaises(kcache.CompileError) as raised:
            kcache.compile("oops", path="mine.cu", arch="80")
        self.assertIn("mine.cu(1): error", raised.exception.log)
        self.assertEqual(str(pickle.loads(pickle.dumps(raised.exception))), str(raised.exception))
        self.assertRaises(kcache.NotFoundError, kcache.compile, path="missing.cu", arch="80")
        self.assertRaises(kcache.NotCachedError, kcache.compile, PROBE, arch="80", cached_only=True)
        self.assertRaisesRegex(
            kcache.Error, "stopped after 0.2 s", kcache.compile, ENDLESS, arch="80", timeout=0.2
        )

    def test_misuse_is_refused(self):
        self.assertRaisesRegex(
            TypeError, "list of strings", kcache.compile, PROBE, options="-DVALUE=1"
        )
        self.assertRaisesRegex(TypeError, "path=", kcache.compile, Path("k.cu"))
        self.assertRaisesRegex(ValueError, "NUL", kcache.compile, PROBE, options=["-DA\0B"])
        self.assertRaisesRegex(kcache.Error, "NUL", kcache.compile, "int a;\0 int b;", arch="80")
        self.assertRaisesRegex(kcache.Error, "is empty", kcache.compile, "", arch="80")
        self.assertRaises(
            TypeError, copy.copy, kcache.compile(PROBE, arch="80", options=["-DVALUE=1"])
        )

    def test_batch_caches_the_rest_when_one_fails(self):
        requests = [kcache.Request(PROBE, arch="80", options=[f"-DVALUE={i}"]) for i in (101, 202)]
        self.assertRaises(
            kcache.CompileError, kcache.compile_many, [kcache.Request("oops", arch="80"), *requests]
        )
        artifacts = kcache.compile_many(iter(requests))
        self.assertEqual([artifact.outcome for artifact in artifacts], ["hit", "hit"])
        self.assertIn(", 202;", artifacts[1].ptx)
        self.assertEqual(kcache.compile_many([]), [])

    def test_linked_artifact_can_be_fetched_by_label_and_imported(self):
        self.assertRaises(kcache.NotCachedError, kcache.fetch, "app", arch="80")
        plugin = kcache.Request("__device__ float transform(float x) { return -x; }")
        linked = kcache.link([PLUGINS / "apply.cu", plugin], arch="80", lto=True, label="app")
        self.assertEqual(kcache.fetch("app", arch="86").key, linked.key)
        self.assertEqual(
            kcache.import_(linked.cubin, arch="80").select("apply").cubin, linked.cubin
        )
        with self.assertRaisesRegex(kcache.CompileError, r"transform\(float\) is undefined"):
            kcache.link([str(PLUGINS / "apply.cu")], arch="80")

    def test_client_has_a_cache_of_its_own(self):
        probe(1)
        with tempfile.TemporaryDirectory() as folder:
            artifact = kcache.Client(dir=folder).compile(PROBE, arch="80", options=["-DVALUE=1"])
            self.assertEqual(artifact.outcome, "compiled")

    def test_forked_children_and_their_parent_all_compile(self):
        probe(100)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            pending = pool.map_async(probe, range(100, 106))
            self.assertIn(", 106;", probe(106))
            for value, ptx in enumerate(pending.get(), 100):
                self.assertIn(f", {value};", ptx)

    def test_other_threads_run_during_a_compile_and_ctrl_c_ends_it(self):
        def interrupt():
            await_compiles(1)  # Only possible if the compile released the GIL.
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        thread = threading.Thread(target=interrupt)
        thread.start()
        self.assertRaises(KeyboardInterrupt, kcache.compile, ENDLESS, arch="80")
        thread.join()
        await_compiles(0)
        self.assertIn(", 101;", probe(101))

    def test_error_for_a_missing_library_names_it_and_the_fix(self):
        script = "import kcache; kcache.fetch('x')"
        environment = {**os.environ, "KCACHE_LIBRARY": "/nowhere.so"}
        run = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
        self.assertRegex(run.stderr, "cannot load libkcache.*/nowhere.so.*set KCACHE_LIBRARY")


unittest.main()
