"""A program gets each signal once, in every mode in which `kcache exec` stays as its parent."""

import os
import signal
import sys
from pathlib import Path

from support import KCACHE, ToolTest

# Real-time signals are queued, so each delivery counts. SIGRTMAX is forwarded after all the others.
PROGRAM = """
import os, signal, sys
if sys.argv[1] == "leave":
    os.setpgid(0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(os.getpid(), flush=True)
while number := signal.sigwait({signal.SIGTERM, signal.SIGRTMIN, signal.SIGRTMAX}):
    print(int(number), flush=True)
    if number == signal.SIGRTMAX:
        break
"""


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def to_each_process(pid, number):
    for each in [*children(pid), pid]:
        os.kill(each, number)


class Signals(ToolTest):
    def delivered(self, mode, send, number, place="stay"):
        words = [KCACHE, "exec", mode, "--", sys.executable, "-c", PROGRAM, place]
        process = self.start(*words, start_new_session=True)
        process.stdout.readline()
        send(process.pid, number)
        first = process.stdout.readline()
        os.kill(process.pid, signal.SIGRTMAX)
        rest = process.stdout.read()
        self.finish(process)
        return [int(line) for line in (first + rest).split()[:-1]]

    def test_signal_to_the_process_the_group_or_every_process_arrives_once(self):
        (self.root / "remote").mkdir()
        for mode in ("--summary", f"--set=remote={self.root}/remote"):
            for send in (os.kill, os.killpg, to_each_process):
                for number in (signal.SIGTERM, signal.SIGRTMIN):
                    with self.subTest(mode=mode, send=send.__name__, number=number):
                        self.assertEqual(self.delivered(mode, send, number), [number])

    def test_program_that_left_the_group_still_gets_the_groups_signal(self):
        number = signal.SIGRTMIN
        self.assertEqual(self.delivered("--summary", os.killpg, number, "leave"), [number])

    def test_signal_by_kcaches_name_is_forwarded(self):
        def to_kcache_by_name(pid, number):
            for each in [*children(pid), pid]:
                if b"kcache\0exec" in Path(f"/proc/{each}/cmdline").read_bytes():
                    os.kill(each, number)

        number = signal.SIGRTMIN
        self.assertEqual(self.delivered("--summary", to_kcache_by_name, number), [number])
