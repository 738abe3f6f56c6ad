"""No change to what nvcc depends on gives a stale result."""

import os
import random
import re
import shutil
import time
from pathlib import Path

from support import ARCH, KCACHE, ToolTest, await_true

SOURCE = """\
#include "a.h"
#include <b.h>
#if __has_include(<optional.h>)
#include <optional.h>
#else
#define OPTIONAL 0
#endif
#ifndef __CUDA_ARCH__
#include "host.h"
int host_value() { return HOST + FLAG + VARIABLE + COMPILER; }
#endif
extern "C" __global__ void k(int *p) { p[0] = A; p[1] = B; p[2] = OPTIONAL; p[3] = FLAG; }
"""
HEADERS = {"a.h": "A", "b.h": "B", "host.h": "HOST", "optional.h": "OPTIONAL"}
FOLDERS = [".", "first", "second", "by-variable"]
STEPS = 9


class Properties(ToolTest):
    def change(self, rng, options, env):
        name = rng.choice(list(HEADERS))
        copies = [p for folder in FOLDERS if (p := self.folder / folder / name).exists()]
        place = self.folder / rng.choice(FOLDERS) / name
        value = rng.randrange(1000, 1003)
        action = rng.choice(["edit", "edit", "add", "move", "flag", "variable", "path", "compiler"])
        if action == "edit" and copies:
            times = copies[0].stat()
            copies[0].write_text(f"#define {HEADERS[name]} {value}\n")
            os.utime(copies[0], ns=(times.st_atime_ns, times.st_mtime_ns))
        elif action == "move" and copies:
            copies[0].rename(place)
        elif action in ("add", "edit", "move"):
            place.write_text(f"#define {HEADERS[name]} {value}\n")
        elif action == "flag":
            options[0] = f"-DFLAG={value}"
        elif action == "variable":
            env["NVCC_APPEND_FLAGS"] = f"-DVARIABLE={value}"
        elif action == "path":
            env["CPATH"] = "" if env["CPATH"] else "by-variable"
        else:
            self.compiler_put(f"bin{rng.randrange(2)}", value)
        return action, name

    def compiler_put(self, folder, value):
        script = f'#!/bin/sh\nexec {shutil.which("gcc")} -DCOMPILER={value} "$@"\n'
        self.write(f"{folder}/gcc", script, 0o755)

    def check_seed(self, seed, nvcc, mode):
        rng = random.Random(seed)
        self.write("p.cu", SOURCE)
        for folder in FOLDERS:
            (self.folder / folder).mkdir(exist_ok=True)
        for name, macro in list(HEADERS.items())[:3]:
            self.write(f"second/{name}", f"#define {macro} 1\n")
        self.compiler_put("bin1", 1)
        options = ["-DFLAG=1", "-Ifirst", "-Isecond", ARCH, "p.cu", "-o", "out", *mode]
        env = {"NVCC_APPEND_FLAGS": "-DVARIABLE=1", "CPATH": "by-variable"}
        env["PATH"] = f"{self.folder}/bin0:{self.folder}/bin1:{self.env['PATH']}"
        history = []

        def observe(*launcher):
            (self.folder / "out").unlink(missing_ok=True)
            result = self.call(*launcher, nvcc, *options, env=env, status=None)
            return result.returncode, result.stderr, result.returncode or self.read("out")

        for _ in range(STEPS):
            plain = observe()
            self.assertTrue(observe(KCACHE) == plain, history)
            if not plain[0]:
                self.log()
                self.assertTrue(observe(KCACHE) == plain, history)
                self.assertEqual(self.outcomes(), ["hit"], history)
            history.append(self.change(rng, options, env))

    def test_objects_behave_as_plain_nvccs(self):
        self.check_seed(1, self.nvcc, ["-c", "--frandom-seed=1", "--objdir-as-tempdir"])

    def test_cubins_behave_as_plain_nvccs(self):
        self.check_seed(2, self.nvcc, ["-cubin"])

    def test_another_release_of_nvcc_behaves_likewise(self):
        """Without another release, this tries one more seed on the installed one."""
        self.check_seed(3, os.environ.get("KCACHE_TEST_NVCC", self.nvcc), ["-fatbin"])


class Dependencies(ToolTest):
    def test_each_change_is_named_by_the_log_and_by_why(self):
        self.write("k.cu", "#ifndef __CUDA_ARCH__\n#include <host.h>\n#endif\n")
        self.write("second/host.h", "int one;\n")
        self.write("flags", "-DA=1")
        (self.folder / "first").mkdir()
        words = ["nvcc", "-c", "-Ifirst", "-Isecond", "-optf", "flags", "k.cu"]
        self.expect("compiled", *words)
        self.write("second/host.h", "int two;\n")
        why = self.kcache("why", *words).stdout
        self.assertRegex(why, r"second/host.h changed[^+]*\+ *int two")
        self.expect("compiled", *words, note="second/host.h changed")
        self.write("first/host.h", "int three;\n")
        self.expect("compiled", *words, note="first/host.h shadows second/host.h")
        self.write("flags", "-DA=2")
        time.sleep(
            0.05
        )  # nvcc reads it at once, and a file from the same clock tick is not trusted.
        self.expect("compiled", *words, note="flags changed")
        self.expect("compiled", *words, env={"CPATH": "x"}, note="the variable CPATH changed")
        self.expect("hit", *words, env={"UNRELATED": "1", "PATH": f"/none:{self.env['PATH']}"})

    def test_variable_of_a_wrapper_script_is_a_dependency(self):
        self.write("value.h", "")
        compiler = self.host_compiler("bin", 'set -- -DVALUE="$CHOICE" "$@"')
        for outcome, value in (("compiled", "77"), ("hit", "77"), ("compiled", "88")):
            self.expect(outcome, "nvcc", "-ptx", compiler, "k.cu", env={"CHOICE": value})
            self.assertIn(f", {value};".encode(), self.read("k.ptx"))

    def test_program_that_changes_in_place_is_noticed(self):
        copy = self.folder / "bin/g++"
        copy.parent.mkdir()
        shutil.copy(shutil.which("g++"), copy)
        prefix = Path(self.call("g++", "-print-prog-name=cc1plus").stdout.strip()).parents[2]
        env = {"GCC_EXEC_PREFIX": f"{prefix}/"}
        words = ["nvcc", "-ptx", f"-ccbin={copy}", "k.cu"]
        time.sleep(0.1)  # Only the id of a program that has settled is remembered.
        self.expect("compiled", *words, env=env)
        self.expect("hit", *words, env=env)
        times = copy.stat()
        with open(copy, "r+b") as program:
            program.seek(-1, os.SEEK_END)  # The loader does not read the section headers.
            program.write(b"\1")
        os.utime(copy, ns=(times.st_atime_ns, times.st_mtime_ns))
        self.expect("compiled", *words, env=env, note=f"{copy} changed")

    def test_copies_that_pragma_once_takes_for_one_file(self):
        self.write("k.cu", '#include "a.h"\n#undef VALUE\n#include "b.h"\n' + ONCE_KERNEL)
        for seconds in (1000, 2000, 1000):
            for name, stamp in (("a.h", 1000), ("b.h", seconds)):
                os.utime(self.write(name, "#pragma once\n#define VALUE 1\n"), (stamp, stamp))
            self.call("nvcc", "-ptx", "k.cu", "-o", "plain.ptx")
            self.kcache("nvcc", "-ptx", "k.cu")
            self.assertEqual(self.read("k.ptx"), self.read("plain.ptx"))
        self.assertEqual(self.outcomes(), ["compiled", "compiled", "hit"])

    def test_nothing_is_stored_when_the_run_cannot_be_trusted(self):
        self.write("static.c", "int main(void) { return 0; }")
        self.call("gcc", "-static", "static.c", "-o", "static")
        for name in ("clock.cu", "site-packages/clock.h"):
            self.write(name, "__device__ char when[] = __TIME__;")
        for note, words in (
            ("cannot observe", [self.host_compiler("a", "./static"), "k.cu"]),
            ("which kcache does not know", [self.host_compiler("b", "date >/dev/null"), "k.cu"]),
            ("also wrote extra", [self.host_compiler("c", ": >extra"), "k.cu", "-G"]),
            ("chdir", [self.host_compiler("d", "cd ."), "k.cu"]),
            ("__TIME__", ["clock.cu"]),
            ("__TIME__", ["-include", self.folder / "site-packages/clock.h", "k.cu"]),
        ):
            with self.subTest(note):
                self.kcache("nvcc", "-ptx", "-o", "out", *words)
                self.assertRegex(self.log()[0], rf"\[not stored: .*{note}")
                self.assertIn(b".target", self.read("out"))
        self.assertEqual(self.kcache_json("ls"), [])

    def test_clock_in_a_variable_is_not_stored(self):
        self.write("k.cu", "__device__ char when[] = WHEN;")
        env = {"NVCC_APPEND_FLAGS": "-DWHEN=__TIME__"}
        self.expect("compiled", "nvcc", "-ptx", "k.cu", env=env, note="not stored: it uses")

    def test_clock_is_stored_if_it_is_not_expanded_or_is_fixed(self):
        self.write("k.cu", "#ifdef STAMP\n__device__ char when[] = __DATE__;\n#endif")
        self.expect("compiled", "nvcc", "-ptx", "k.cu")
        for outcome, epoch in (("compiled", "0"), ("hit", "0"), ("compiled", "999999")):
            self.expect(
                outcome, "nvcc", "-ptx", "-DSTAMP", "k.cu", env={"SOURCE_DATE_EPOCH": epoch}
            )

    def test_old_file_is_not_taken_for_the_output(self):
        self.call("nvcc", "-ptx", ARCH, "k.cu")
        self.write("old.cubin", "old")
        words = ["ptxas", "-arch=compute_90", "k.ptx", "-o", "old.cubin"]
        self.expect("compiled", *words, note="not stored: the compiler did not write old.cubin")
        self.assertEqual(self.kcache_json("ls"), [])

    def test_compiler_that_escapes_the_trace_still_finds_its_source(self):
        self.kcache("nvcc", "-ptx", self.host_compiler("bin", "unset LD_PRELOAD"), "k.cu")
        self.assertIn(b"1001", self.read("k.ptx"))
        self.assertEqual(self.kcache_json("ls"), [])

    def test_file_that_changes_during_the_run_is_not_stored(self):
        line = (
            f'case "$*" in *.cu*) {shutil.which("g++")} "$@"; : >"$TMPDIR/read"; '
            'until [ -e "$TMPDIR/go" ]; do :; done; exit;; esac'
        )
        compiler = self.host_compiler("bin", line)
        for name in ("value.h", "k.cu"):
            process = self.start(KCACHE, "nvcc", "-ptx", compiler, "k.cu")
            (mark,) = await_true(lambda: list(self.temp.glob("*/read")))
            self.write(name, self.read(name).decode() + "\n")
            mark.with_name("go").touch()
            self.finish(process)
            self.assertIn(f"{name} changed during the compile", self.log()[0])
        self.assertEqual(self.kcache_json("ls"), [])

    def test_manifest_covers_every_path_that_strace_sees(self):
        words = [self.nvcc, "-c", ARCH, "-Imissing", "k.cu"]
        self.call("strace", "-f", "-qq", "-e", "trace=%file", "-o", "trace", *words)
        self.expect("compiled", *words)
        (shown,) = self.kcache_json("show", "k.cu")
        for each in shown["dependencies"]:
            each["path"] = each["path"].replace("/<home>", os.environ["HOME"])
            each["path"] = each["path"].replace("/<toolchain>", str(Path(self.nvcc).parents[1]))
        recorded = {self.real(d["path"]) for d in shown["dependencies"]}
        recorded |= {self.real("k.cu"), self.real("k.o")}
        # realpath looks at each folder on the way to a file.
        spelled = {Path(d["path"]) for d in shown["dependencies"]}
        recorded |= {self.real(parent) for path in recorded | spelled for parent in path.parents}
        seen = set(re.findall(r'^\d+ +\w+\((?:\w+, )?"([^"]+)"', self.read("trace").decode(), re.M))
        self.assertGreater(len(seen), 500)
        missed = {p for p in seen if self.real(p) not in recorded and not UNRECORDED.search(p)}
        self.assertEqual({p for p in missed if not p.startswith(str(self.temp))}, set())

    def real(self, path):
        return Path(os.path.realpath(self.folder / path))


ONCE_KERNEL = "#ifdef VALUE\n__global__ void twice() {}\n#endif\n"

# The loader's own search, the C library's locale and time zone, and the kernel's files.
UNRECORDED = re.compile(
    r"^/(proc|sys|dev)(/|$)|^/etc/(ld\.so\.|localtime)|/(locale|gconv)|\.so[.\d]*$"
    r"|/(glibc-hwcaps|tls|haswell|avx512_1|x86_64)(/|$)"
)
