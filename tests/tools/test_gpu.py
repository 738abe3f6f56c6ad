"""Code that nvcc or Triton made runs on a GPU after it has been served from the cache."""

import importlib.util
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from support import BUILD, ToolTest

TESTS = Path(__file__).parents[1]
LAUNCHER = """\
#include <cstdio>
#include "value.h"
__global__ void k(int *p) { *p = VALUE; }
int main() {
    int *p;
    cudaMallocManaged(&p, sizeof *p);
    k<<<1, 1>>>(p);
    cudaDeviceSynchronize();
    printf("%d", *p);
}
"""
LAUNCH = """\
import cupy, kcache
artifact = kcache.compile(path="main.cu", compiler="nvcc")
value = cupy.zeros(1, cupy.int32)
artifact.load().kernel("k").launch(1, 1, value)
print(value.get()[0], end="")
"""


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"{module} is not installed")


def has_gpu():
    tool = shutil.which("nvidia-smi")
    return tool and subprocess.run([tool, "-L"], capture_output=True).returncode == 0


@unittest.skipUnless(has_gpu(), "there is no GPU")
class OnGpu(ToolTest):
    def compiles(self):
        return [outcome for outcome in self.outcomes() if outcome != "bypassed"]

    def test_object_with_a_launcher(self):
        self.write("main.cu", LAUNCHER)
        for outcome in ("compiled", "hit"):
            self.expect(outcome, "nvcc", "-c", "-arch=native", "main.cu")
            self.call("nvcc", "-arch=native", "main.o", "-o", "main")
            self.assertEqual(self.call("./main").stdout, "1001")
            (self.folder / "main.o").unlink()

    @needs("cupy")
    def test_artifact_loads_and_launches(self):
        self.write("main.cu", LAUNCHER)
        env = {
            "PYTHONPATH": str(TESTS.parent / "python"),
            "LD_LIBRARY_PATH": f"{BUILD}/lib:{self.env.get('LD_LIBRARY_PATH', '')}",
        }
        for outcome in ("compiled", "hit"):
            self.assertEqual(self.call(sys.executable, "-c", LAUNCH, env=env).stdout, "1001")
            self.assertEqual(self.compiles(), [outcome])

    @needs("cupy")
    def test_cupys_nvcc_backend(self):
        for outcome in ("compiled", "hit"):
            env = {"CUPY_CACHE_DIR": str(self.root / outcome)}
            self.kcache("exec", sys.executable, TESTS / "frameworks/with_cupy_nvcc.py", env=env)
            lines = [line for line in self.log() if f" {self.temp}" in line and " sm_" in line]
            # CuPy calls nvcc twice for each kernel.
            self.assertEqual([line.split()[0] for line in lines], [outcome] * 8, lines)

    @needs("torch")
    def test_pytorch_extension(self):
        words = [
            sys.executable,
            TESTS / "frameworks/with_torch_extension.py",
            self.folder / "build",
        ]
        (self.folder / "build").mkdir()
        self.kcache("exec", *words)
        self.assertEqual(self.compiles(), ["compiled"])
        for name in ("cuda.cuda.o", "sample.so"):
            (self.folder / "build" / name).unlink()
        self.kcache("exec", *words)
        self.assertEqual(self.compiles(), ["hit"])

    def triton_run(self, *words, inductor="inductor"):
        """Runs a program with empty caches of its own. Returns its first word and its outcomes."""
        shutil.rmtree(self.root / "own", ignore_errors=True)
        env = {
            "TRITON_CACHE_DIR": str(self.root / "own/triton"),
            "TORCHINDUCTOR_CACHE_DIR": str(self.root / "own" / inductor),
        }
        output = self.kcache("exec", *words, env=env).stdout
        return output.split()[0], self.compiles()

    @needs("torch")
    def test_eight_ranks_tune_a_triton_kernel_and_compile_each_variant_once(self):
        ranks = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=8"]
        ranks += ["--master-addr=127.0.0.1", TESTS / "frameworks/with_triton.py"]
        _, outcomes = self.triton_run(*ranks)
        self.assertEqual(outcomes.count("compiled"), 24)
        self.assertEqual(self.triton_run(sys.executable, ranks[-1])[1], ["hit"] * 24)

    @needs("torch")
    def test_torch_compile_hits_after_inductors_folder_has_moved(self):
        words = ["--relocatable", sys.executable, TESTS / "frameworks/with_torch_compile.py"]
        loss, outcomes = self.triton_run(*words)
        self.assertGreater(outcomes.count("compiled"), 10)
        again, outcomes = self.triton_run(*words, inductor="elsewhere")
        self.assertEqual(set(outcomes), {"hit"})
        self.assertAlmostEqual(float(again), float(loss), 4)
