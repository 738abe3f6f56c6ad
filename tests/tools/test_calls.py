"""Each way to call nvcc and ptxas gives what the plain tool gives, on a miss and on a hit."""

import os
import shutil
import tempfile
from pathlib import Path

from support import ARCH, KCACHE, KERNEL, ToolTest, needs_hook, summary_rows

WARNING = "__device__ int f() { int unused; return 1; }\n"
SAME_OBJECT = ["--frandom-seed=1", "--objdir-as-tempdir"]
GENCODES = [
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
]


def files_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


class Calls(ToolTest):
    def compare_with_plain(self, *words):
        before = files_of(self.folder)

        def take(result):
            files = files_of(self.folder)
            for name in files.keys() - before.keys():
                (self.folder / name).unlink()
            self.assertGreater(len(files), len(before))
            return result.stdout, result.stderr, files

        plain = take(self.call(*words))
        for outcome in ("compiled", "hit"):
            self.assertEqual(take(self.expect(outcome, *words)), plain, outcome)
        self.assertEqual(os.listdir(self.temp), [])

    def test_every_kind_of_output_matches_plain_nvcc(self):
        self.write("my sources/é.cu", KERNEL + WARNING)
        self.write("my sources/value.h", "#define VALUE 7\n")
        self.write("flags.rsp", f"-DUNUSED=1\r\n{ARCH}\r\n")
        (self.folder / "out dir").mkdir()
        for words in (
            ["-cubin", ARCH, "my sources/é.cu", "-MD", "-o", "out dir/x.cubin"],
            ["--ptx", "./k.cu", "-MMD", "-MP", "--options-file", "flags.rsp"],
            ["-fatbin", *GENCODES, "k.cu", "-odir", "out dir"],
            ["-cubin", ARCH, "-rdc=true", "-lineinfo", self.folder / "k.cu"],
            ["-c", *SAME_OBJECT, *GENCODES, "k.cu", "-MD", "-MT", "all", "-MF", "deps"],
            ["-dc", *SAME_OBJECT, ARCH, "my sources/é.cu", "--dependency-output", "d", "-MD"],
        ):
            with self.subTest(words):
                self.compare_with_plain("nvcc", *words)

    def test_ptxas_matches_plain_ptxas_and_ignores_a_temporary_name(self):
        self.call("nvcc", "-ptx", ARCH, "k.cu")
        self.compare_with_plain(self.ptxas, ARCH, "k.ptx")
        for outcome, name in (("compiled", "tmp1.ptx"), ("hit", "tmp2.ptx")):
            source = shutil.copy(self.folder / "k.ptx", self.temp / name)
            words = ["-lineinfo", "-v", "--gpu-name=sm_90a", source, "-o", f"{source}.o"]
            self.assertIn("registers", self.expect(outcome, "ptxas", *words).stderr)
        self.call("ptxas", *words[:-1], "plain.o")
        self.assertEqual(Path(f"{source}.o").read_bytes(), self.read("plain.o"))

    @needs_hook
    def test_call_shapes_of_frameworks_hit_from_random_folders(self):
        shapes = {
            "PyCUDA": (self.temp, "cd {0} && nvcc --cubin -arch sm_90 kernel.cu"),
            "CuPy": (
                self.temp,
                "cd {0} && {nvcc} -gencode=arch=compute_90,code=sm_90 --cubin {0}/kernel.cu",
            ),
            "DeepGEMM": (self.folder, "{nvcc} {0}/kernel.cu -cubin -o {0}/kernel.cubin 2>&1"),
            "TileLang": (
                self.temp,
                "{nvcc} -ccbin=g++ --cubin -O3 -lineinfo -o {0}/kernel.cubin {0}/kernel.cu",
            ),
            "tinygrad": (
                self.temp,
                "install -m600 {0}/kernel.cu {0}.cu && nvcc -ptx -o {0}/kernel.cubin {0}.cu",
            ),
            "a depfile": (self.folder, "nvcc -cubin -MD {0}/kernel.cu -o {0}/kernel.cubin"),
        }
        for name, (parent, line) in shapes.items():
            results = []
            for outcome in ("compiled", "hit"):
                folder = Path(tempfile.mkdtemp(dir=parent))
                (folder / "kernel.cu").write_text("__global__ void k(char *p) { *p = 1; }")
                with self.subTest(name):
                    self.expect(outcome, "exec", "sh", "-c", line.format(folder, nvcc=self.nvcc))
                    results.append((folder / "kernel.cubin").read_bytes())
            self.assertEqual(results[0], results[1])
        rule = (folder / "kernel.d").read_text()
        self.assertTrue(rule.startswith(f"{folder}/kernel.cubin : {folder}/kernel.cu "), rule)

    def test_one_source_links_twice_as_relocatable_code(self):
        source = "static __global__ void k() {}\nstatic struct R { R() { k<<<1, 1>>>(); } } r;\n"
        self.write("local.cu", source)
        for output in ("a.o", "b.o"):
            self.expect("compiled", "nvcc", "-dc", "local.cu", "-o", output)
        self.call("nvcc", "-dlink", "a.o", "b.o")

    def test_existing_output_keeps_its_mode_and_its_links(self):
        words = ["nvcc", "-ptx", "k.cu"]
        self.expect("compiled", *words)
        output = self.write("k.ptx", "old", 0o600)
        self.expect("hit", *words)
        self.assertEqual(output.stat().st_mode & 0o777, 0o600)
        os.link(self.write("k.ptx", "old"), self.folder / "link.ptx")
        self.expect("bypassed", *words)
        self.assertIn(b"1001", self.read("link.ptx"))

    def test_failure_matches_plain_nvcc_and_is_not_stored(self):
        self.write("value.h", "#define VALUE missing\n")
        plain = self.call("nvcc", "-cubin", "k.cu", status=None)
        for _ in range(2):
            ours = self.expect("failed", "nvcc", "-cubin", "k.cu", status=plain.returncode)
            self.assertEqual((ours.stdout, ours.stderr), (plain.stdout, plain.stderr))
        self.assertEqual(self.kcache_json("ls"), [])

    def test_other_calls_run_untouched_and_are_counted(self):
        self.write("main.cu", "int main() {}")
        self.write("host.rsp", "-march=native")
        (self.folder / "link.ptx").symlink_to("target.ptx")
        for kind, words in (
            ("mode", ["--version"]),
            ("mode", ["--preprocess", "k.cu"]),
            ("option", ["-ptx", "--keep", "k.cu"]),
            ("option", ["-ptx", "--no-such-option", "k.cu"]),
            ("option", ["-ptx", "-Xcompiler", "@host.rsp", "k.cu"]),
            ("input", ["-ptx", "missing.cu"]),
            ("input", ["-ptx", "k.cu", "main.cu"]),
            ("output", ["-ptx", "k.cu", "-o", "-"]),
            ("output", ["-ptx", "k.cu", "-o", "link.ptx"]),
        ):
            with self.subTest(words):
                plain = self.call("nvcc", *words, status=None)
                ours = self.expect(
                    "bypassed", "nvcc", *words, note=f"[{kind}:", status=plain.returncode
                )
                self.assertEqual(ours.stderr, plain.stderr)
                self.assertEqual(len(ours.stdout.split("\n")), len(plain.stdout.split("\n")))
        with open(self.folder / "k.cu") as source:
            words = ["nvcc", "-ptx", "-I.", "-x", "cu", "-", "-o", "in.ptx"]
            self.expect("bypassed", *words, stdin=source)
        self.assertIn(b"1001", self.read("in.ptx"))
        reasons = {"mode": 2, "option": 3, "input": 3, "output": 2}
        self.assertEqual(self.stats()["bypass_reasons"], reasons)

    def test_tool_just_runs_without_a_daemon(self):
        env = {"KCACHE_SOCKET": str(self.root / "nobody")}
        self.assertEqual(self.kcache("nvcc", "-ptx", "k.cu", env=env).stderr, "")
        self.assertIn(b"1001", self.read("k.ptx"))

    def test_cached_only_mode_stops_a_tool(self):
        words = ["nvcc", "-ptx", "k.cu"]
        cached_only = {"KCACHE_CACHED_ONLY": "1"}
        self.assertIn("not cached", self.kcache(*words, env=cached_only, status=1).stderr)
        self.assertFalse((self.folder / "k.ptx").exists())
        self.expect("bypassed", "nvcc", "--version", env=cached_only)
        self.kcache(*words, env={"KCACHE_CACHED_ONLY": " All "}, status=1)
        self.expect("compiled", *words)
        self.expect("hit", *words, env=cached_only)

    @needs_hook
    def test_exec_skips_tools_and_caches_only_the_outermost(self):
        line = ["sh", "-c", "nvcc -ptx k.cu && ptxas k.ptx && nvcc -cubin --keep k.cu; nvcc -V"]
        self.kcache("exec", "--skip", "nvcc,ptxas", *line)
        self.assertEqual(self.log(), [])
        self.kcache("exec", *line, env={"KCACHE_SKIP": " NVCC "})
        self.assertEqual(self.outcomes(), ["compiled"])
        summary = self.kcache("exec", "--summary", "--tag", "run", *line).stderr
        rows = {"nvcc": (0, 1, 1), "ptxas": (1, 0, 0), "total": (1, 1, 1)}
        self.assertEqual(summary_rows(summary), rows)
        self.assertEqual(len(self.kcache_json("ls", "--tag", "run")), 2)
        self.assertIn("'tcc'", self.kcache("exec", "--skip", "tcc", "true", status=None).stderr)
        self.expect("hit", "exec", KCACHE, "nvcc", "-ptx", "k.cu")

    @needs_hook
    def test_script_named_nvcc_is_keyed_by_the_call_that_it_makes(self):
        for outcome, value in (("compiled", 5), ("hit", 5), ("compiled", 6)):
            script = f'#!/bin/sh\nexec {self.nvcc} -DVALUE={value} "$@"\n'
            nvcc = self.write("bin/nvcc", script, 0o755)
            self.write("value.h", "")
            (why,) = self.kcache_json("why", nvcc, "-ptx", "k.cu")
            self.assertEqual(why["cached"], outcome == "hit")
            self.expect(outcome, nvcc, "-ptx", "k.cu")
            self.assertIn(f", {value};".encode(), self.read("k.ptx"))

    def test_entries_can_be_inspected_shipped_and_shared(self):
        words = ["nvcc", "-c", *GENCODES, "k.cu"]
        remote = {"KCACHE_REMOTE": str(self.root / "remote")}
        (self.root / "remote").mkdir()
        self.expect("compiled", *words, env=remote)
        made = self.read("k.o")
        (shown,) = self.kcache_json("show", "k.cu")
        self.assertEqual(shown["outputs"], {"object": len(made)})
        self.assertEqual(shown["arch"], "sm_80,sm_90,compute_90")
        self.assertLess(shown["bytes"], 1 << 20)
        self.kcache("get", "k.cu", "-o", "got.o")
        self.assertEqual(self.read("got.o"), made)
        self.kcache("export", "--all", "all.kcache", "--strip", "source,logs")
        self.kcache("verify")
        self.kcache("stop")
        for outcome, env in (("seed", {"KCACHE_SEEDS": "all.kcache"}), ("remote", remote)):
            self.kcache("clear", "--all")
            (self.folder / "k.o").unlink()
            self.expect(outcome, *words, env=env)
            self.assertEqual(self.read("k.o"), made)
