"""What an application's author uses: the C++ layer, tuning variants, and fatbins."""

import os
import re
import shutil
import unittest
from pathlib import Path

from support import BUILD, ToolTest

SOURCE = Path(__file__).parents[2]
FATBIN = os.environ.get("KCACHE_TEST_FATBIN")
IN_CI = "CI" in os.environ

CPP_LINES = [
    r"all<float const\*, shapes::Tile<short, 2>, -3, \(unsigned long\)18446744073709551615u, true, "
    r"\(shapes::Layout\)1, half_t>$",
    "32 0 8 1024$",
    "ok",
    "ok",
    "1 argument 2 of k is float, but that parameter takes an integer",
    "1 argument 3 of k is int, but that parameter takes a floating-point number",
    "1 argument 3 of .* is 8 bytes, but that parameter takes 4",
    "1 .* takes 4 arguments, and was given 1",
    "1 .* cannot have the size -2",
    "ok",
    "1 shared memory cannot have the size -2",
    "1 argument 3 of k is kcache_status, but that parameter takes a floating-point number",
    r"1 argument 1 of k is int\*, but that parameter points to another type of element",
    r"(?s)2 .*no kernel named 'absent'.*\n4 cannot compile b.cu.*\|b.cu\(1\): error",
]


class CppLayer(ToolTest):
    def test_builds_and_runs_with_each_compiler(self):
        strict = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]
        compilers = {"g++": strict, "clang++": strict, "nvcc": ["-x", "cu"]}
        common = [f"-I{SOURCE}/client/include", SOURCE / "tests/sources/cpp_layer.cpp"]
        common += ["-std=c++17", f"-L{BUILD}/lib", "-lkcache"]
        builds = {
            name: self.start(name, *flags, *common, "-o", f"by-{name}")
            for name, flags in compilers.items()
            if IN_CI or shutil.which(name)
        }
        env = {"LD_LIBRARY_PATH": f"{BUILD}/lib:{BUILD}/tests/fake", "FAKE_GPUS": "90"}
        for name, build in builds.items():
            with self.subTest(name):
                self.finish(build)
                lines = self.call(f"./by-{name}", env=env).stdout.split("\n", len(CPP_LINES) - 1)
                self.assertEqual(len(lines), len(CPP_LINES))
                for line, pattern in zip(lines, CPP_LINES):
                    self.assertTrue(re.match(pattern, line), line)


class Tuning(ToolTest):
    def test_variants_are_prewarmed_listed_and_shown(self):
        shutil.copytree(SOURCE / "examples/tuning", self.folder, dirs_exist_ok=True)
        run = self.kcache("prewarm", "variants.yaml", "-a", "90", "-o", "all.kcache")
        self.assertRegex(run.stderr, "skipped sm_90 gemm.cu TILE=32 WORK=16.*too much shared data")
        self.assertIn("0 failed, 2 skipped", run.stdout)

        shown = self.kcache_json("show", "@gemm-16-*", "--set=seeds=all.kcache")
        self.assertEqual(len(shown), 4)
        self.kcache("clear", "--all")
        rows = self.kcache_json("ls", "all.kcache", "--sort", "spills")
        self.assertEqual(len(rows), 10)
        self.assertEqual([row["spills"] > 0 for row in rows], [True] * 2 + [False] * 8)
        self.assertEqual(rows[0]["registers"], 255)
        (least,) = self.kcache_json("ls", "all.kcache", "--sort", "shared", "-r", "-n", "1")
        self.assertEqual((least["labels"], least["shared_bytes"]), (["gemm-8-2"], 1024))
        self.assertIn("REGISTERS", self.kcache("ls", "all.kcache", "--resources").stdout)
        self.assertIn("absent.kcache", self.kcache("ls", "absent.kcache", status=1).stderr)

    def test_only_a_compile_error_is_optional(self):
        self.write("m.yaml", "optional: True\nkernels: [k.cu, absent.cu]")
        self.assertIn("1 failed", self.kcache("prewarm", "m.yaml", "-a", "90", status=1).stdout)
        self.write("m.yaml", "optional: perhaps\nkernels: [k.cu]")
        self.assertIn("true or false", self.kcache("prewarm", "m.yaml", "-a90", status=None).stderr)

    def test_variant_that_stops_compiling_loses_its_label(self):
        kernel = "{source: v.cu, defines: {N: [1, 2]}, label: 'v{N}'}"
        self.write("m.yaml", f"optional: true\nkernels: [{kernel}]")
        self.write("v.cu", "__global__ void k(int *p) { *p = N; }")
        self.kcache("prewarm", "m.yaml", "-a90")
        self.kcache("compile", "v.cu", "-a90", "-DN=2", "--label=best")
        self.kcache("get", "@v2", "-a90", "-o", "v2.cubin")

        self.write("v.cu", "static_assert(N == 1);")
        self.kcache("prewarm", "m.yaml", "-a90")
        self.kcache("get", "@v2", "-a90", "-o", "v2.cubin", status=3)
        self.assertEqual([row["labels"] for row in self.kcache_json("ls", "--label=v*")], [["v1"]])
        self.kcache("show", "@best")

    def test_run_in_which_nothing_compiles_fails(self):
        self.write("m.yaml", "optional: true\nkernels: [{source: v.cu, defines: {N: [1, 2]}}]")
        self.write("v.cu", '#include "absent.h"')
        run = self.kcache("prewarm", "m.yaml", "-a90", "-o", "b.kcache", status=1)
        self.assertIn("b.kcache was not written", run.stderr)

    def test_missing_seed_is_named(self):
        for words in ["show", "@k"], ["get", "@k", "-o", "k.cubin"]:
            run = self.kcache(*words, env={"KCACHE_SEEDS": f"{self.folder}/gone.kcache"}, status=3)
            self.assertIn("gone.kcache", run.stderr)

    def test_spills_agree_with_ptxas(self):
        words = [SOURCE / "examples/tuning/gemm.cu", "-a90", "-DTILE=16", "-DWORK=8", "--label=g"]
        for limit, spills in ("255", False), ("32", True):
            self.write("bounds.h", "#define __launch_bounds__(x)\n")
            flags = ["-res-usage", "-include", "bounds.h", "-w", "-maxrregcount", limit]
            log = self.kcache("compile", *words, "--", *flags).stderr
            self.assertEqual(" 0 bytes spill stores" not in log, spills, log)
            self.assertEqual(self.kcache_json("show", "@g")[0]["kernels"][0]["spills"] > 0, spills)

    def test_show_folds_a_librarys_variables(self):
        variables = "namespace cuda { __device__ int a; static __device__ volatile int b; }"
        variables += "namespace my::cuda { __device__ int mine; }"
        self.write(
            "v.cu", variables + "__global__ void k() { cuda::a = cuda::b += my::cuda::mine; }"
        )
        self.kcache("compile", "v.cu", "-a", "90")
        self.assertRegex(self.kcache("show", "v.cu").stdout, "mine\nvariable +2 inside libraries")
        self.assertIn("cuda::a", self.kcache("show", "v.cu", "--all").stdout)

    def test_why_finds_the_nearest_of_all_variants_and_hides_no_option(self):
        self.write(
            "m.yaml",
            f"kernels: [{{source: k.cu, defines: {{A: {list(range(10))}, B: [0, 1], C: [0, 1]}}}}]",
        )
        self.kcache("prewarm", "m.yaml", "-a", "90", "-j", "1")
        why = self.kcache("why", "k.cu", "-a90", "-DA=0", "-DB=0", "-DC=7", status=None).stdout
        self.assertRegex(why, "added -DC=7; removed -DC=.\n")
        many = [f"-DM{i}" for i in range(9)]
        self.assertIn("-DM8", self.kcache("why", "k.cu", "-a90", *many, status=None).stdout)

    def test_stats_start_again_and_the_entries_stay(self):
        for _ in range(3):
            self.kcache("compile", "k.cu", "-a", "90")
        self.kcache("stats", "--zero")
        counts = self.stats()
        names = ("hits", "misses", "compiles", "miss_causes", "saved_seconds", "entries")
        self.assertEqual([counts[name] for name in names], [0, 0, 0, {}, 0, 1])
        self.kcache("compile", "k.cu", "-a", "90")
        self.assertEqual(self.stats()["hits"], 1)


@unittest.skipUnless(FATBIN or IN_CI, "KCACHE_TEST_FATBIN names no folder with libnvfatbin")
class Fatbins(ToolTest):
    def setUp(self):
        super().setUp()
        self.env["LD_LIBRARY_PATH"] = FATBIN

    def test_one_fatbin_has_every_cubin_and_the_newest_ptx(self):
        words = ["compile", "k.cu", "-a80,90", "--label=k"]
        self.write("more.rsp", "")
        self.kcache(*words, "-o", "k.fatbin", "--depfile", "k.d", "--", "-optf", "more.rsp")
        self.assertRegex(self.read("k.d").decode(), r"(?s)^k.fatbin:.*/k.cu.*/more.rsp.*/value.h")
        self.kcache(*words, "-o", "{arch}.cubin")
        for cubin in ("sm_80.cubin", "sm_90.cubin"):
            self.assertIn(self.read(cubin), self.read("k.fatbin"))
        self.kcache("add", "k.fatbin", "-a", "120", "--label=later")
        self.assertIn(".target sm_90", self.kcache("get", "@later", "--emit=ptx").stdout)

        for archs in ([], ["-a80", "-a90"]):
            self.kcache("get", "@k", *archs, "-o", "got.fatbin")
            self.assertEqual(self.read("got.fatbin"), self.read("k.fatbin"))

    def test_what_cannot_be_written_is_named(self):
        run = self.kcache("compile", "k.cu", "-a90a", "-o", "k.fatbin")
        self.assertIn("no PTX that later GPUs can run", run.stderr)
        run = self.kcache("compile", "k.cu", "-a90", "-o", "absent/k.fatbin", status=1)
        self.assertIn("cannot write absent/k.fatbin: No such file", run.stderr)
        self.write("half.cu", "#if __CUDA_ARCH__ < 900\n#error\n#endif\n__global__ void k() {}")
        self.kcache("compile", "half.cu", "-a80,90", "-o", "half.fatbin", status=1)
        self.assertFalse((self.folder / "half.fatbin").exists())
        run = self.kcache("compile", "k.cu", "half.cu", "-a90", "-o", "k.fatbin", status=2)
        self.assertIn("several results", run.stderr)

    def test_object_name_gets_a_cubin_and_a_warning(self):
        self.assertIn("--emit", self.kcache("compile", "k.cu", "-a90", "-o", "k.o").stderr)
        self.assertIn("--emit", self.kcache("get", "k.cu", "-o", "k.o").stderr)
        self.assertEqual(self.kcache("get", "k.cu", "-o", "k.o", "--emit=cubin").stderr, "")
