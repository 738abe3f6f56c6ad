"""`--compiler nvcc` makes ordinary artifacts from files with host code."""

import sys
from pathlib import Path

from support import BUILD, ToolTest, needs_hook

HOST_CODE = """\
#include <vector>
#include "value.h"
template <class T> __global__ void fill(T *p, T x) { *p = x + VALUE; }
void launch(std::vector<int *> all) { for (int *p : all) fill<<<1, 1>>>(p, 1); }
"""
COMPILE = ["compile", "-a", "sm_90", "--compiler", "nvcc"]


class Compiler(ToolTest):
    def setUp(self):
        super().setUp()
        self.write("host.cu", HOST_CODE)

    def test_artifact_has_nvccs_code_and_its_kernels(self):
        self.call("nvcc", "-cubin", "-arch=sm_90", "k.cu", "-o", "plain.cubin")
        for outcome in ("compiled", "hit"):
            self.expect(outcome, *COMPILE, "k.cu", "-o", "k.cubin")
            self.assertEqual(self.read("k.cubin"), self.read("plain.cubin"))
        self.assertIn("1001", self.expect("hit", *COMPILE, "k.cu", "--emit", "ptx").stdout)
        self.expect("compiled", *COMPILE, "host.cu", "--label", "fill")
        (kernel,) = self.kcache_json("show", "@fill")[0]["kernels"]
        self.assertIn("fill<int>", kernel["name"])
        self.assertEqual(kernel["parameters"], [8, 4])

        self.write("value.h", "#define VALUE 1002\n")
        self.assertIn("value.h changed", self.kcache("why", *COMPILE[1:], "k.cu").stdout)
        for more in (["-a", "compute_80"], ["-a", "sm_90", "--", "-lineinfo"]):
            ptx = self.kcache("compile", "--compiler=NVCC", "k.cu", "--emit=ptx", *more).stdout
            self.assertIn("1002", ptx)
        self.assertIn(str(self.folder / "k.cu"), ptx)

    def test_errors_name_their_cause_and_the_users_path(self):
        self.write("src/bad.cu", "__global__ void k() { missing(); }")
        self.write("global.cu", "int counter; int next() { return counter++; }")
        for message, words in (
            ("src/bad.cu(1): error", [*COMPILE, "src/bad.cu"]),
            ("'fill<int>'", [*COMPILE, "host.cu", "-k", "fill<int>"]),
            ("--keep", [*COMPILE, "k.cu", "--", "--keep"]),
            ("not 'clang'", ["compile", "k.cu", "-a", "90", "--compiler", "clang"]),
            ("there is no nvcc", [*COMPILE, "k.cu", "--set", "nvcc=none"]),
            ("--compiler nvcc", ["compile", "-a", "90", "host.cu"]),
            ("--compiler nvcc", ["compile", "-a", "90", "global.cu"]),
        ):
            result = self.kcache(*words, status=None)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(message, result.stderr)

    def test_files_with_one_name_link(self):
        own = "#include <vector>\nstatic __device__ int own;\n"
        self.write("a/x.cu", own + "__device__ int f(); __global__ void k() { own = f(); }")
        self.write("b/x.cu", own + "__device__ int f() { return own++; }")
        (linked,) = self.kcache_json("link", *COMPILE[1:], "a/x.cu", "b/x.cu")
        self.assertEqual(linked["kernels"], ["k()"])

    def test_prewarmed_bundle_serves_a_machine_without_nvcc(self):
        manifest = (
            "archs: [sm_80, sm_90]\ncompiler: nvcc\nkernels:\n"
            "  - {source: host.cu, label: fill}\n  - {source: k.cu, compiler: NVRTC}\n"
        )
        self.write("kernels.yaml", manifest)
        self.kcache("prewarm", "kernels.yaml", "-o", "all.kcache")
        self.assertEqual(self.kcache_json("show", "host.cu")[0]["toolchain"][:7], "nvcc 13")
        self.assertIn("NVRTC", self.kcache_json("show", "k.cu")[0]["toolchain"])
        self.kcache("clear", "--all")

        env = {"KCACHE_SEEDS": str(self.folder / "all.kcache"), "KCACHE_NVCC": "none"}
        self.write("moved/host.cu", HOST_CODE)
        self.write("moved/value.h", "#define VALUE 1001\n")
        self.expect("seed", *COMPILE, "moved/host.cu", env=env)
        self.assertIn("1001", self.kcache("get", "@fill", "-a80", "--emit=ptx", env=env).stdout)
        self.write("moved/value.h", "#define VALUE 1002\n")
        self.expect("failed", *COMPILE, "moved/host.cu", env=env, status=None)

        self.write("kernels.yaml", manifest.replace("NVRTC", "gcc"))
        self.assertIn("kernels.yaml:5", self.kcache("prewarm", "kernels.yaml", status=None).stderr)

    @needs_hook
    def test_python_compiles_a_source_from_memory_without_a_shared_daemon(self):
        program = (
            "import kcache, sys\n"
            "client = kcache.Client(private=True)\n"
            "print(client.compile(sys.argv[1], arch='sm_90', compiler='nvcc').ptx)\n"
        )
        env = {
            "PYTHONPATH": str(Path(__file__).parents[2] / "python"),
            "LD_LIBRARY_PATH": str(BUILD / "lib"),
        }
        self.assertIn("1001", self.call(sys.executable, "-c", program, HOST_CODE, env=env).stdout)
