"""Real build tools and frameworks work through kcache."""

import os
import shutil
import unittest
from pathlib import Path

from support import KCACHE, ToolTest

PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(sample LANGUAGES CUDA)
add_executable(sample main.cu k.cu)
"""
MAIN = """\
#include <cstdio>
#include "host.h"
int main() { printf("%d", HOST); }
"""
PYCUDA = """\
import hashlib, pycuda.compiler
source = "__global__ void k(int *p) { *p = 1; }"
print(hashlib.sha1(pycuda.compiler.compile(source, arch="sm_90", cache_dir=False)).hexdigest())
"""


class Builds(ToolTest):
    def test_cmake_and_ninja_with_the_launcher_and_with_exec(self):
        self.write("CMakeLists.txt", PROJECT)
        self.write("main.cu", MAIN)
        self.write("host.h", "#define HOST 1\n")
        configure = ["cmake", "-GNinja", "-Bbuild", "-DCMAKE_CUDA_ARCHITECTURES=90"]
        self.call(*configure, f"-DCMAKE_CUDA_COMPILER_LAUNCHER={KCACHE}")

        def build(outcomes, printed, *launcher):
            self.log()
            self.call(*launcher, "ninja", "-Cbuild")
            self.assertEqual(sorted(o for o in self.outcomes() if o != "bypassed"), outcomes)
            self.assertEqual(self.call("build/sample").stdout, printed)
            self.assertIn("no work to do", self.call("ninja", "-Cbuild").stdout)

        build(["compiled", "compiled"], "1")
        self.call("ninja", "-Cbuild", "clean")
        build(["hit", "hit"], "1")
        self.write("host.h", "#define HOST 2\n")
        build(["compiled"], "2")
        self.call(*configure, "-DCMAKE_CUDA_COMPILER_LAUNCHER=")
        build(["compiled", "hit", "hit"], "2", KCACHE, "exec")

    def test_cmakes_makefiles_hit_in_a_second_checkout(self):
        for top, value, outcome in (("a", 1, "compiled"), ("b", 1, "hit"), ("c", 2, "compiled")):
            project = PROJECT.replace(" k.cu", "") + "target_include_directories(sample PRIVATE i)"
            self.write(f"{top}/CMakeLists.txt", project)
            self.write(f"{top}/main.cu", MAIN)
            self.write(f"{top}/i/host.h", f"#define HOST {value}\n")
            flags = [f"-DCMAKE_CUDA_COMPILER_LAUNCHER={KCACHE}", "-DCMAKE_CUDA_ARCHITECTURES=90"]
            self.call("cmake", "-GUnix Makefiles", f"-S{top}", f"-B{top}/build", *flags)
            self.call("make", f"-C{top}/build")
            self.assertEqual(self.outcomes(), [outcome])
            self.assertEqual(self.call(f"{top}/build/sample").stdout, str(value))

    @unittest.skipUnless("KCACHE_TEST_PYCUDA" in os.environ, "scripts/test --all installs PyCUDA")
    def test_pycuda(self):
        prefix = Path(os.environ["KCACHE_TEST_PYCUDA"])
        shutil.copy(next(prefix.rglob("stubs/libcuda.so")), self.folder / "libcuda.so.1")
        words = [prefix / "bin/python", "-c", PYCUDA]
        env = {"LD_LIBRARY_PATH": str(self.folder)}
        plain = self.call(*words, env=env).stdout
        for outcome in ("compiled", "hit"):
            self.assertEqual(self.kcache("exec", *words, env=env).stdout, plain)
            self.assertEqual([o for o in self.outcomes() if o != "bypassed"], [outcome])
