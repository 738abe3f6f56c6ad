"""Many callers share one run of nvcc, and no caller can hold the others up."""

import os
import signal

from support import KCACHE, ToolTest, await_true


class Leases(ToolTest):
    def setUp(self):
        super().setUp()
        # Each run waits until the test puts a file into the run's own temporary folder.
        line = ': >"$TMPDIR/started"; until [ -e "$TMPDIR/go" ]; do :; done'
        self.compiler = self.host_compiler("bin", line)

    def caller(self, output):
        words = [KCACHE, "nvcc", "-ptx", self.compiler, "k.cu", "-o", output]
        return self.group_start(*words)

    def await_waiters(self, count):
        await_true(lambda: self.kcache_json("status")[0]["waiting"] == count)

    def test_eight_callers_cause_one_compile(self):
        callers = [self.caller(f"{i}.ptx") for i in range(8)]
        run = self.next_run()
        self.await_waiters(8)
        run.touch()
        for i, caller in enumerate(callers):
            self.finish(caller)
            self.assertIn(b"1001", self.read(f"{i}.ptx"))
        self.assertEqual(sorted(self.outcomes()), ["compiled"] + ["joined"] * 7)

    def holder_and_waiter(self):
        holder = self.caller("holder.ptx")
        run = self.next_run()
        waiter = self.caller("waiter.ptx")
        self.await_waiters(2)
        return holder, run, waiter

    def waiter_takes_over(self, waiter):
        self.next_run().touch()
        self.finish(waiter)
        self.assertIn(b"1001", self.read("waiter.ptx"))

    def test_lease_passes_on_when_its_holder_is_killed(self):
        holder, _, waiter = self.holder_and_waiter()
        holder.kill()
        self.waiter_takes_over(waiter)

    def test_lease_passes_on_when_its_holder_is_stopped(self):
        holder, run, waiter = self.holder_and_waiter()
        os.killpg(holder.pid, signal.SIGSTOP)
        self.waiter_takes_over(waiter)
        run.touch()
        os.killpg(holder.pid, signal.SIGCONT)
        self.finish(holder)
        self.assertEqual(self.read("holder.ptx"), self.read("waiter.ptx"))

    def test_ctrl_c_ends_the_compiler_as_it_ends_plain_nvcc(self):
        holder, run, waiter = self.holder_and_waiter()
        os.killpg(holder.pid, signal.SIGINT)
        self.assertNotEqual(self.finish(holder, None).returncode, 0)
        self.assertFalse(run.parent.exists())
        self.assertFalse((self.folder / "holder.ptx").exists())
        self.waiter_takes_over(waiter)

    def test_callers_that_fail_end_up_running_together(self):
        self.write("value.h", "#error wrong\n")
        callers = [self.caller(f"{i}.ptx") for i in range(4)]
        first = self.next_run()
        self.await_waiters(4)
        first.touch()
        self.next_run().touch()
        for run in (self.next_run(), self.next_run()):
            run.touch()
        for caller in callers:
            self.assertIn("#error wrong", self.finish(caller, 1).stderr)

    def test_run_survives_the_death_of_the_daemon(self):
        holder = self.caller("holder.ptx")
        run = self.next_run()
        os.kill(self.kcache_json("status")[0]["pid"], signal.SIGKILL)
        run.touch()
        self.finish(holder)
        self.assertIn(b"1001", self.read("holder.ptx"))
        self.finish(self.caller("later.ptx"))
        self.assertEqual(self.outcomes(), ["compiled", "hit"])

    def test_library_ends_nvcc_when_its_caller_dies_or_its_time_is_up(self):
        words = [KCACHE, "compile", "--compiler=nvcc", "-a", "sm_90", "k.cu", "--", self.compiler]
        caller = self.start(*words)
        run = self.next_run()
        caller.kill()
        caller.communicate()
        await_true(lambda: not run.parent.exists())
        result = self.call(*words, env={"KCACHE_COMPILE_TIMEOUT": "300ms"}, status=None)
        self.assertIn("KCACHE_COMPILE_TIMEOUT", result.stderr)
        self.assertEqual(os.listdir(self.temp), [])
