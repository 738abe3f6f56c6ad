"""Machines that share a remote compile once, start in few round trips, and can keep it small."""

import os
import random
import re
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import seaweed
from bucket import Bucket, serve
from support import BUILD, KCACHE, ToolTest, await_true, needs_hook, readable_bytes

COMPILE = ("compile", "k.cu", "-a", "compute_90")
PYTHON = {
    "PYTHONPATH": str(Path(__file__).parents[2] / "python"),
    "LD_LIBRARY_PATH": str(BUILD / "lib"),
}


class FleetTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.env.update(no_proxy="127.0.0.1", KCACHE_REMOTE_TIMEOUT="1m")

    def http(self, handler=Bucket):
        self.server = serve(self, handler)
        self.env["KCACHE_REMOTE"] = self.server.url

    def folder_remote(self):
        self.env["KCACHE_REMOTE"] = str(self.root / "remote")
        return self.root / "remote"

    def requests(self, method, kind):
        return [path for verb, path, _ in self.server.requests if verb == method and kind in path]

    def counter(self, name, env):
        return self.kcache_json("stats", env=env)[0][name]

    def upload(self, *values):
        writer = self.machine("writer")
        for value in values:
            self.kcache(*COMPILE, f"-DN={value}", env=writer)
        self.kcache("stop", env=writer)


class Leases(FleetTest):
    def setUp(self):
        super().setUp()
        self.http()
        # Each run waits until the test puts a file into the run's own temporary folder.
        pause = "i=0; while [ $((i += 1)) -lt 9999 ]; do :; done"  # A program would be traced.
        line = f': >"$TMPDIR/started"; until [ -e "$TMPDIR/go" ]; do {pause}; done'
        self.compiler = self.host_compiler("bin", line)

    def caller(self, name, **more):
        words = [KCACHE, "nvcc", "-ptx", self.compiler, "k.cu", "-o", f"{name}.ptx"]
        env = {**self.machine(name), **more}
        process = self.group_start(*words, env=env)
        process.machine = env
        return process

    def holder_and_waiters(self, count):
        holder = self.caller("holder")
        run = self.next_run()
        waiters = [self.caller(f"waiter-{number}") for number in range(count)]
        for waiter in waiters:
            await_true(
                lambda env=waiter.machine: self.kcache_json("status", env=env)[0].get("waiting")
            )
        return holder, run, waiters

    def test_machines_wait_for_one_compile_for_longer_than_a_lease_lasts(self):
        holder, run, waiters = self.holder_and_waiters(3)
        await_true(lambda: len(self.requests("PUT", "/lease/")) > 10)
        run.touch()
        for caller in (holder, *waiters):
            self.finish(caller)
        self.assertEqual(sorted(self.outcomes()), ["compiled"] + ["remote"] * 3)
        (stats,) = self.kcache_json("stats", env=waiters[0].machine)
        self.assertEqual((stats["misses"], stats["lease_waits"]), (0, 1))
        self.assertGreater(stats["fetched_bytes"], 0)
        self.assertGreater(self.counter("uploaded_bytes", holder.machine), 0)
        metrics = self.kcache("stats", "--prometheus", env=waiters[0].machine).stdout
        self.assertRegex(metrics, r"lease\w*_seconds_count 1\n")

    def test_nvcc_as_the_compiler_keeps_its_lease(self):
        words = (KCACHE, *COMPILE, "--compiler=nvcc", "--", self.compiler)
        holder = self.start(*words, env=self.machine("a"))
        self.next_run()
        waiter = self.start(*words, env=self.machine("b"))
        await_true(lambda: len(self.requests("PUT", "/lease/")) > 7)
        for each in self.temp.glob("*/started"):
            each.with_name("go").touch()
        for caller in (holder, waiter):
            self.finish(caller)
        self.assertEqual(sorted(self.outcomes()), ["compiled", "remote"])

    def one_waiter_takes_over(self, waiters):
        self.next_run().touch()
        for waiter in waiters:
            self.finish(waiter)
        self.assertEqual(sorted(self.outcomes()), ["compiled", "remote"])

    def test_lease_passes_on_when_its_machine_dies(self):
        holder, _, waiters = self.holder_and_waiters(2)
        daemon = self.kcache_json("status", env=holder.machine)[0]["pid"]
        os.killpg(holder.pid, signal.SIGSTOP)
        os.kill(daemon, signal.SIGKILL)
        os.killpg(holder.pid, signal.SIGKILL)
        self.one_waiter_takes_over(waiters)

    def test_lease_passes_on_when_its_job_hangs(self):
        holder, _, waiters = self.holder_and_waiters(2)
        os.killpg(holder.pid, signal.SIGSTOP)
        self.one_waiter_takes_over(waiters)

    def test_lease_passes_on_when_its_compiler_hangs(self):
        holder, _, waiters = self.holder_and_waiters(2)
        leaf = holder.pid
        while children := Path(f"/proc/{leaf}/task/{leaf}/children").read_text().split():
            leaf = int(children[0])
        os.kill(leaf, signal.SIGSTOP)
        self.addCleanup(os.kill, leaf, signal.SIGKILL)
        self.one_waiter_takes_over(waiters)

    def test_failed_compile_lets_the_others_run_at_once(self):
        self.write("value.h", "#define VALUE undeclared\n")
        holder, run, waiters = self.holder_and_waiters(2)
        await_true(lambda: len(self.requests("PUT", "/lease/")) > 4)
        run.touch()
        for run in [self.next_run() for _ in waiters]:
            run.touch()
        for caller in (holder, *waiters):
            self.finish(caller, 1)

    def assert_both_compile(self, **more):
        holder, run = self.caller("holder"), self.next_run()
        other = self.caller("other", **more)
        self.next_run().touch()
        self.finish(other)
        run.touch()
        self.finish(holder)
        self.assertEqual(self.outcomes(), ["compiled"] * 2)

    def test_read_only_machine_waits_for_nobody(self):
        self.assert_both_compile(KCACHE_REMOTE_READ_ONLY="1")

    def test_server_that_ignores_conditions_costs_only_compiles(self):
        class Service(Bucket):
            def write(self):
                self.server.objects[self.path] = self.body
                self.reply(200)

        self.http(Service)
        self.assert_both_compile()

    def test_server_that_refuses_conditions_costs_only_compiles(self):
        class Service(Bucket):
            def intercept(self):
                is_conditional = self.headers["If-Match"] or self.headers["If-None-Match"]
                return is_conditional and self.refuse(501, "NotImplemented")

        self.http(Service)
        self.assert_both_compile()

    def test_slow_nvrtc_compile_gives_way_to_the_holder(self):
        self.folder_remote()
        steps = "".join(
            f"x = x * p[{number % 97}] + __sinf(x + {number});" for number in range(5000)
        )
        self.write("k.cu", f"__global__ void k(float *p) {{ float x = 0; {steps} *p = x; }}\n")
        words = (KCACHE, "compile", "k.cu", "-a", "sm_90")
        for caller in [self.start(*words, env=self.machine(name)) for name in "abc"]:
            self.finish(caller)
        self.assertEqual(sorted(self.outcomes()), ["compiled", "remote", "remote"])

    @needs_hook
    def test_get_waits_for_another_machines_put(self):
        program = (
            "import kcache, os\n"
            "job = dict(tool='tiny', input='x', version='1')\n"
            "value = kcache.get(**job, lease=600)\n"
            "print(value, flush=True)\n"
            "while not value and not os.path.exists('go'): pass\n"
            "value or kcache.put(**job, value=b'made')\n"
        )
        words = (sys.executable, "-c", program)
        holder = self.start(*words, env={**PYTHON, **self.machine("a")})
        self.assertEqual(holder.stdout.readline(), "None\n")
        waiter = self.start(*words, env={**PYTHON, **self.machine("b")})
        await_true(lambda: len(self.requests("GET", "/lease/")) > 8)
        self.write("go", "")
        self.finish(holder)
        self.assertEqual(self.finish(waiter).stdout, "b'made'\n")


@needs_hook
class Races(FleetTest):
    def value_call(self, call, env):
        program = f"import kcache; print(kcache.{call})"
        return self.start(sys.executable, "-c", program, env={**PYTHON, **env})

    def test_fetch_that_a_put_overtakes_does_not_bring_the_old_value_back(self):
        asked, may_answer = threading.Event(), threading.Event()

        class Slow(Bucket):
            def intercept(self):
                if self.command == "GET" and "/entry/" in self.path:
                    asked.set()
                    may_answer.wait()

        self.http(Slow)
        writer = self.machine("writer")
        self.finish(self.value_call("put('tiny', 'x', b'old')", writer))
        self.kcache("stop", env=writer)
        reader = {"KCACHE_REMOTE_READ_ONLY": "1"}
        getter = self.value_call("get('tiny', 'x')", reader)
        asked.wait()
        self.finish(self.value_call("put('tiny', 'x', b'new')", reader))
        may_answer.set()
        self.finish(getter)
        for publish in "10":
            later = self.value_call("get('tiny', 'x')", {**reader, "KCACHE_PUBLISH": publish})
            self.assertEqual(self.finish(later).stdout, "b'new'\n")


class RoundTrips(FleetTest):
    def test_look_up_among_many_revisions_takes_four_requests(self):
        self.http()
        writer = self.machine("writer")
        self.write("value.h", '#include "a.h"\n#include "b.h"\n#define VALUE (A * 100 + B)\n')

        def check_out(a, b):
            self.write("a.h", f"#define A {a}\n")
            self.write("b.h", f"#define B {b}\n")

        for revision in range(70):
            check_out(revision // 10, revision % 10)
            self.kcache(*COMPILE, env=writer)
        self.kcache("stop", env=writer)
        for a, b in ((0, 0), (3, 9), (6, 2)):
            check_out(a, b)
            self.server.requests.clear()
            reader = {**self.machine(f"reader-{a}"), "KCACHE_REMOTE_READ_ONLY": "1"}
            result = self.expect("remote", *COMPILE, "--emit=ptx", env=reader)
            self.assertRegex(result.stdout, rf"\b{a * 100 + b};")
            self.assertLessEqual(len(self.server.requests), 4)

    def test_timeout_applies_to_silence(self):
        class Service(Bucket):
            def intercept(self):
                if self.command != "GET" or "/entry/" not in self.path:
                    return False
                body = self.server.objects[self.path]
                self.reply(200, **{"Content-Length": len(body)})
                for part in range(20):
                    time.sleep(0.2)
                    self.wfile.write(body[part * len(body) // 20 : (part + 1) * len(body) // 20])
                return True

        self.http(Service)
        noise = random.Random(31).randbytes(100000).hex()
        self.write("k.cu", f'__device__ char noise[] = "{noise}";\n')
        self.upload(1)
        self.expect("remote", *COMPILE, "-DN=1", env={"KCACHE_REMOTE_TIMEOUT": "2s"})

    def test_damaged_objects_do_not_pause_fetching(self):
        remote = self.folder_remote()
        self.upload(*range(5))
        for path in remote.glob("v1/entry/*/*"):
            path.write_bytes(path.read_bytes()[:-1])
        self.upload(9)
        for value in range(5):
            self.expect("compiled", *COMPILE, f"-DN={value}", note="damaged")
        self.expect("remote", *COMPILE, "-DN=9")

    def test_entry_that_is_always_refused_holds_back_no_other(self):
        class Service(Bucket):
            def intercept(self):
                return len(self.body) > 50000 and self.refuse(403, "Denied")

        self.http(Service)
        noise = random.Random(31).randbytes(100000).hex()
        self.write("large.cu", f'__device__ char noise[] = "{noise}";\n')
        for value in range(3):
            self.kcache("compile", "large.cu", "-a", "compute_90", f"-DN={value}")
            await_true(lambda value=value: self.stats()["failed_uploads"] == value + 1)
        self.kcache("stop")
        await_true(
            lambda: (
                self.stats()
                and "no uploads" in (self.root / "cache/daemon.log").read_text().split("serves")[-1]
            )
        )
        self.kcache(*COMPILE)
        self.kcache("stop")
        self.expect("remote", *COMPILE, env=self.machine("reader"))

    def test_failed_upload_is_made_later_and_after_a_restart(self):
        is_up = threading.Event()

        class Service(Bucket):
            def intercept(self):
                return self.command == "PUT" and not is_up.is_set() and self.refuse(403, "Denied")

        self.http(Service)
        for value, restarts in ((1, False), (2, True)):
            is_up.clear()
            self.kcache(*COMPILE, f"-DN={value}")
            await_true(lambda value=value: self.stats()["failed_uploads"] == value)
            if restarts:
                self.kcache("stop")
            is_up.set()
            await_true(lambda value=value: self.stats()["uploads"] == value)
            self.expect("remote", *COMPILE, f"-DN={value}", env=self.machine("reader"))


@needs_hook
class Runs(FleetTest):
    def setUp(self):
        super().setUp()
        self.http()
        self.env.update(PYTHON)
        program = (
            "import kcache, sys\n"
            "for n in range(int(sys.argv[1]), int(sys.argv[2])):\n"
            "    job = dict(tool='tiny', input=str(n), version='1')\n"
            "    value = kcache.get(**job)\n"
            "    assert value in (None, b'%d' % n)\n"
            "    print(bool(value))\n"
            "    value or kcache.memoize(**job, make=lambda: {'value': b'%d' % n})\n"
        )
        for name in ("secret-name.py", "other.py"):
            self.write(name, program)

    def start_run(self, machine, first, last, program="secret-name.py"):
        env = self.machine(machine)
        self.server.requests.clear()
        out = self.kcache("exec", sys.executable, program, first, last, env=env).stdout
        return out.count("True"), self.counter("prefetched", env)

    def test_new_machine_fetches_ahead_even_under_another_command(self):
        self.start_run("first", 0, 150)
        for program in ("secret-name.py", "other.py"):
            hits, prefetched = self.start_run(f"{program}-machine", 0, 150, program)
            self.assertEqual(hits, 150)
            self.assertGreater(prefetched, 100)
            self.assertLess(len(self.requests("GET", "/index/")), 50)
        self.assertEqual(
            self.counter("hit_sources", self.machine("other.py-machine")), {"remote": 150}
        )
        records = [body for path, body in self.server.objects.items() if "/run/" in path]
        for number, record in enumerate(records):
            (self.folder / "records").mkdir(exist_ok=True)
            (self.folder / f"records/{number}").write_bytes(record)
        self.assertNotRegex(readable_bytes(self.folder / "records"), b"secret-name|python|work")

    def test_wrong_or_damaged_record_costs_little(self):
        self.start_run("first", 0, 200)
        hits, prefetched = self.start_run("second", 500, 505)
        self.assertEqual(hits, 0)
        self.assertIn(prefetched, range(1, 65))
        for path in [path for path in self.server.objects if "/run/" in path]:
            self.server.objects[path] = self.server.objects[path][:-3]
        self.assertEqual(self.start_run("third", 0, 20), (20, 0))

    def test_values_of_format_2_are_still_read(self):
        frozen = Path(__file__).parents[1] / "formats/2"
        shutil.copytree(frozen / "signed-remote", self.folder_remote())
        self.env["KCACHE_TRUSTED_KEYS"] = str(frozen / "farm.pem")
        result = self.kcache("exec", sys.executable, frozen / "values.py")
        self.assertEqual(result.stdout, "b'first' True\nb'second' True\n")

    def test_run_that_does_not_end_is_recorded(self):
        script = f"{sys.executable} other.py 0 5; cat"
        server = self.start(KCACHE, "exec", "sh", "-c", script, stdin=-1)
        await_true(lambda: self.requests("PUT", "/run/"))
        self.finish(server)


class UpkeepCases:
    def names(self):
        return [entry["key"] for entry in self.kcache_json("remote", "ls")]

    def key_of(self, value, machine):
        (result,) = self.kcache_json(*COMPILE, f"-DN={value}", env=self.machine(machine))
        self.kcache("stop", env=self.machine(machine))
        return result["key"]

    def test_gc_evicts_by_last_use_and_leaves_other_files(self):
        strangers = ("notes.txt", "v1/notes.txt", "v1/entry/ab/notes.txt", "v1/index/README")
        keys = [self.key_of(value, "writer") for value in range(4)]
        for name in strangers:
            self.put(name)
        time.sleep(1.1)  # S3's times are in whole seconds.
        self.key_of(0, "reader")
        self.assertEqual(self.names()[0], keys[0])

        (plan,) = self.kcache_json("remote", "gc", "--max-size=1G", "--dry-run")
        limit = f"--max-size={plan['kept_bytes'] // 3}"
        self.assertIn(
            "would remove 3 entries", self.kcache("remote", "gc", limit, "--dry-run").stdout
        )
        self.assertCountEqual(self.names(), keys)
        self.assertIn("removed 3 entries", self.kcache("remote", "gc", limit).stdout)
        self.assertEqual(self.names(), keys[:1])
        self.assertEqual(self.kcache_json("remote", "gc", "--max-age=1d")[0]["removed"], 0)
        self.expect("remote", *COMPILE, "-DN=0")
        self.assertNotIn("remote", self.expect("compiled", *COMPILE, "-DN=1").stderr)
        self.kcache("stop")

        self.kcache("remote", "gc", "--max-size=0")
        self.assertEqual(self.kcache_json("remote", "gc", "--max-size=0")[0]["kept_bytes"], 0)
        self.assertTrue(all(map(self.has, strangers)))

    def test_push_uploads_what_is_selected(self):
        for value in range(3):
            self.kcache(*COMPILE, f"-DN={value}", f"--label=k{value}", env={"KCACHE_REMOTE": ""})
        self.assertIn("--all", self.kcache("remote", "push", status=2).stderr)
        self.assertEqual(self.kcache("remote", "push", "--label=k1").stdout, "pushed 1 entry\n")
        self.expect("remote", *COMPILE, "-DN=1", env=self.machine("reader"))
        self.kcache("remote", "push", "--all")
        self.assertEqual(len(self.names()), 3)


class FolderUpkeep(UpkeepCases, FleetTest):
    def setUp(self):
        super().setUp()
        self.remote = self.folder_remote()

    def put(self, name):
        self.write(self.remote / name, "x")

    def has(self, name):
        return (self.remote / name).exists()

    def age(self, seconds):
        for path in self.remote.rglob("*"):
            os.utime(path, (0, path.stat().st_mtime - seconds))

    @needs_hook
    def test_what_a_warm_machine_uses_outlives_collectors_that_run_at_once(self):
        program = (
            "import kcache\nfor n in range(20):\n"
            "    kcache.memoize('tiny', str(n), lambda: {'v': 'x'}, version='1')"
        )
        for days in (20, 20, 0):
            self.kcache("exec", sys.executable, "-c", program, env=PYTHON)
            self.kcache("stop")
            self.age(days * 86400)
            for collector in [
                self.start(KCACHE, "remote", "gc", "--max-age=30d") for _ in range(4)
            ]:
                self.assertIn("removed 0 entries", self.finish(collector).stdout)
        self.assertEqual(len(list(self.remote.glob("v1/run/*/*"))), 1)

    def test_mistakes_are_named(self):
        for words, env, status, text in (
            (["list"], {}, 2, "ls, gc or push"),
            (["gc"], {}, 2, "--max-size or --max-age"),
            (["ls", "--max-age=1d"], {}, 2, "kcache remote gc"),
            (["ls"], {"KCACHE_REMOTE": ""}, 1, "KCACHE_REMOTE"),
            (["gc", "--max-age=1d"], {"KCACHE_REMOTE_READ_ONLY": "1"}, 1, "READ_ONLY"),
            (["ls"], {"KCACHE_REMOTE": serve(self, Bucket).url}, 1, "list"),
        ):
            self.assertIn(text, self.kcache("remote", *words, env=env, status=status).stderr)

    def test_remotes_of_earlier_releases_are_listed_and_collected(self):
        for release in ("1", "1.1"):
            source = Path(__file__).parents[1] / "formats" / release / "remote"
            shutil.copytree(source, self.remote, dirs_exist_ok=True)
            self.assertRegex(
                self.kcache("remote", "ls").stdout, re.compile("sm_80.*2 entries", re.S)
            )
            self.kcache("remote", "gc", "--max-size=0")
            self.assertEqual([path for path in self.remote.rglob("*") if path.is_file()], [])


class S3Upkeep(UpkeepCases, FleetTest):
    @classmethod
    def setUpClass(cls):
        cls.port = seaweed.serve(cls)

    def setUp(self):
        super().setUp()
        self.env.update(seaweed.environment(self.port, self.root.name))

    def put(self, name):
        seaweed.request(self.port, "PUT", f"kernels/{self.root.name}/{name}", "x")

    def has(self, name):
        return seaweed.request(self.port, "GET", f"kernels/{self.root.name}/{name}") == b"x"
