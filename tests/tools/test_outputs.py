"""What nvcc and ptxas write is stored only if it is their own and whole, and names real paths."""

import os
import pty
import shutil
import signal
import subprocess
import time
import unittest

from support import ARCH, KCACHE, KERNEL, ToolTest, await_true

MANY = "".join(
    f'extern "C" __global__ void k{n}(float *p) {{ *p = sinf(p[{n}]); }}' for n in range(9)
)


class Outputs(ToolTest):
    def test_output_that_another_process_overwrites_is_not_stored(self):
        # The script is the last step of the compile, and waits after it has written the object.
        line = (
            f'case "$*" in *" -o shared.o"*) {shutil.which("g++")} "$@"; : >"$TMPDIR/wrote"; '
            'until [ -e "$TMPDIR/go" ]; do :; done; exit;; esac'
        )
        words = ["nvcc", "-c", self.host_compiler("bin", line), "k.cu", "-o"]
        process = self.start(KCACHE, *words, "shared.o")
        (mark,) = await_true(lambda: list(self.temp.glob("*/wrote")))
        self.write("shared.o", "another job's object")
        mark.with_name("go").touch()
        self.finish(process)
        self.expect("hit", *words, "own.o")
        self.assertEqual(self.read("own.o")[:4], b"\x7fELF")

    @unittest.skipUnless(shutil.which("clang++") or os.environ.get("CI"), "this needs clang")
    def test_host_compiler_that_renames_its_output_into_place(self):
        elsewhere = {"TMPDIR": "/dev/shm"}
        for outcome in ("compiled", "hit"):
            self.expect(outcome, "nvcc", "-c", "-ccbin=clang++", "k.cu", env=elsewhere)
            self.assertEqual(self.read("k.o")[:4], b"\x7fELF")
            (self.folder / "k.o").unlink()
        self.assertEqual(sorted(os.listdir(self.folder)), ["k.cu", "value.h"])

    @unittest.skipUnless(os.geteuid() == 0, "this needs root, to mount a small disk")
    def test_output_that_a_full_disk_cut_short_is_not_stored(self):
        self.write("k.cu", MANY)
        self.call("nvcc", "-ptx", ARCH, "k.cu")
        (self.folder / "small").mkdir()
        self.kcache("ls")
        small = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=8k none small; "$@"', "sh"]
        for number, (output, env) in enumerate([("small/out", {}), ("out", {"TMPDIR": "small"})]):
            for words in (
                ["ptxas", "k.ptx", f"-O{number}"],
                ["nvcc", "-cubin", "k.cu", f"-DN={number}"],
            ):
                with self.subTest(words=words, output=output):
                    self.call(*words, ARCH, "-o", "plain")
                    self.call(*small, KCACHE, *words, ARCH, "-o", output, env=env, status=None)
                    self.kcache(*words, ARCH, "-o", "out")
                    self.assertEqual(self.read("out"), self.read("plain"))

    def test_killed_run_leaves_the_depfile_as_it_was(self):
        # nvcc has written the depfile by the time that it compiles for the second architecture.
        line = 'case "$*" in *__CUDA_ARCH__=900*) : >"$TMPDIR/late"; while :; do :; done;; esac'
        self.write("k.d", "old rule")
        compiler = self.host_compiler("bin", line)
        words = ["nvcc", "-fatbin", "-MMD", compiler, "k.cu", "-arch=all-major"]
        process = self.start(KCACHE, *words, start_new_session=True)
        await_true(lambda: list(self.temp.glob("*/late")))
        os.killpg(process.pid, signal.SIGKILL)
        self.finish(process, status=-signal.SIGKILL)
        self.assertEqual(self.read("k.d"), b"old rule")

    def test_file_that_a_child_writes_has_no_fixed_name(self):
        extra = "-Xcompiler=-MD,-MF,host.d"
        for words in (["nvcc", "-ptx"], ["compile", "--compiler=nvcc", "-a90", "--emit=ptx"]):
            with self.subTest(words[0]):
                self.kcache(
                    *words, "k.cu", "-o", "out", *(["--"] if "-a90" in words else []), extra
                )
                self.assertIn(b"1001", self.read("out"))
                for path in self.read("host.d").decode().replace("\\\n", "").split()[1:]:
                    self.assertTrue((self.folder / path).exists(), path)

    def test_warning_is_coloured_only_on_a_terminal(self):
        self.write("k.cu", KERNEL + "__global__ void w() { int unused; }")

        def printed(*launcher):
            ours, theirs = pty.openpty()
            env = {**self.env, "TERM": "xterm"}
            words = [*launcher, "nvcc", "-ptx", "k.cu"]
            subprocess.run(words, cwd=self.folder, env=env, stderr=theirs, check=True)
            os.close(theirs)
            with open(ours, "rb", buffering=0) as terminal:
                return terminal.read(1 << 16)

        plain = printed()
        self.assertIn(b"\x1b[", plain)
        self.assertEqual([printed(KCACHE), printed(KCACHE)], [plain, plain])
        self.assertEqual(self.outcomes(), ["compiled", "hit"])
        self.assertNotIn("\x1b", self.expect("compiled", "nvcc", "-ptx", "k.cu").stderr)


class Bundles(ToolTest):
    def check(self, kernel, header, before):
        self.write("k.cu", KERNEL.replace('"value.h"', "<tile.h>"))
        self.write("other.cu", "__global__ void other() {}")
        self.write(
            "k.yaml",
            f"{{archs: 90, kernels: [{{source: other.cu}}, {{source: k.cu, label: k, {kernel}}}]}}",
        )
        self.write(
            "Makefile", f"k.kcache:\n\t{KCACHE} prewarm k.yaml -o $@ --depfile k.d\n-include k.d\n"
        )
        if before:
            self.write(header, before)
        self.call("make")
        time.sleep(0.05)  # make compares times.
        self.write(header, "#define VALUE 2002\n")
        self.call("make")
        self.assertIn("2002", self.kcache("get", "@k", "--emit=ptx", "--set=seeds=k.kcache").stdout)
        self.call("make", "--question")

    def test_make_sees_a_packages_header_that_nvcc_read(self):
        kernel = f"compiler: nvcc, include: {self.folder}/site-packages"
        self.check(kernel, "site-packages/tile.h", "#define VALUE 1\n")

    def test_make_sees_the_header_that_broke_an_optional_kernel(self):
        self.check("optional: true, include: inc", "inc/tile.h", "#error not yet\n")

    def test_make_sees_the_header_that_broke_an_optional_kernel_of_nvccs(self):
        self.check("optional: true, include: inc, compiler: nvcc", "inc/tile.h", "#error not yet\n")

    def test_make_sees_the_header_that_an_optional_kernel_lacked(self):
        self.check("optional: true, include: inc", "inc/tile.h", None)
