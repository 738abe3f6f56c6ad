"""Code that a tool or a framework made runs on a GPU after it has been served from the cache."""

import collections
import importlib.util
import shutil
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import BUILD, KCACHE, ToolTest, readable_bytes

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
        words = [sys.executable, TESTS / "frameworks/with_torch_extension.py"]
        for outcome in ("compiled", "hit"):
            outcomes = self.container_run(*words)[1]
            steps = {Path(name).name: each for name, each in outcomes.items()}
            self.assertEqual(steps, dict.fromkeys(("cuda.cu", "main.cpp", "sample.so"), [outcome]))

    def container_run(self, *words, env=None):
        """Runs a program as in a new container. Returns its words, and the outcomes by name."""
        folder = tempfile.mkdtemp(dir=self.root)
        env = {"HOME": folder, "TMPDIR": folder, "PWD": folder, **(env or {})}
        output = self.kcache("exec", *words, cwd=folder, env=env).stdout
        outcomes = collections.defaultdict(list)
        for outcome, name, *_ in map(str.split, self.log()):
            if outcome != "missed" and name != "ptxas":
                outcomes[name].append(outcome)
        return output.split(), outcomes

    def ranks(self, program):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=8"]
        return [*torchrun, "--standalone", "--local-addr=127.0.0.1", TESTS / "frameworks" / program]

    @needs("torch")
    def test_eight_ranks_compile_each_variant_of_a_triton_kernel_once(self):
        words = self.ranks("with_triton.py")
        self.assertEqual(self.container_run(*words)[1]["matmul"].count("compiled"), 24)
        _, outcomes = self.container_run(sys.executable, words[-1])
        self.assertEqual(outcomes["matmul"].count("hit"), 24)
        self.assertNotIn("compiled", sum(outcomes.values(), []))

    @needs("torch")
    def test_eight_ranks_compile_each_graph_once_and_a_new_container_compiles_nothing(self):
        words = self.ranks("with_torch_compile.py")
        _, outcomes = self.container_run(*words)
        for name in ("step.forward", "step.backward"):
            self.assertEqual(sorted(outcomes[name]), ["compiled"] + ["hit"] * 7)
        plain = self.call(sys.executable, words[-1]).stdout.split()
        output, outcomes = self.container_run(sys.executable, words[-1])
        self.assertEqual(set(sum(outcomes.values(), [])), {"hit"}, outcomes)
        for mine, expected in zip(output[:2], plain):
            self.assertAlmostEqual(float(mine), float(expected), 3)

    @needs("torch")
    def test_dynamic_shapes_cuda_graphs_and_the_programs_own_kernel(self):
        program = [sys.executable, TESTS / "frameworks/torch_features.py"]
        self.container_run(*program, 2)
        _, outcomes = self.container_run(*program, 2)
        self.assertNotIn("compiled", sum(outcomes.values(), []), outcomes)
        _, outcomes = self.container_run(*program, 3)
        for name in ("dynamic", "dynamic.backward", "graphed", "graphed.forward"):
            self.assertEqual(set(outcomes[name]), {"hit"}, name)
        self.assertEqual(outcomes["own_kernel"], ["bypassed"] * 2)
        self.assertIn("compiled", outcomes["scale"])

    def assert_second_container_only_hits(self, program, env=None):
        words = [sys.executable, TESTS / "frameworks" / program]
        first, outcomes = self.container_run(*words, env=env)
        self.assertIn("compiled", sum(outcomes.values(), []))
        second, outcomes = self.container_run(*words)
        self.assertEqual(set(sum(outcomes.values(), [])) - {"bypassed"}, {"hit"}, outcomes)
        self.assertEqual(first[:-1], second[:-1])
        return outcomes

    @needs("torch")
    def test_cudnns_attention_hits_from_another_folder(self):
        remote = self.root / "remote"
        outcomes = self.assert_second_container_only_hits(
            "with_cudnn.py", {"KCACHE_REMOTE": str(remote)}
        )
        self.assertGreater(sum(each.count("hit") for each in outcomes.values()), 8)
        self.assertNotIn(bytes(self.root), readable_bytes(remote))

    @needs("numba")
    def test_numba(self):
        self.assert_second_container_only_hits("with_numba.py")

    @needs("jax")
    def test_jax(self):
        self.assertEqual(
            self.assert_second_container_only_hits("with_jax.py")["jit_loss"], ["hit"] * 3
        )

    @needs("jax")
    def test_hit_of_jax_can_be_exported(self):
        code = (
            "import jax; from jax.experimental.serialize_executable import *; "
            "x = jax.numpy.ones((8, 8)); step = jax.jit(lambda x: abs(x @ x).sum()); "
            "print(deserialize_and_load(*serialize(step.lower(x).compile()))(x))"
        )
        for outcome in ("compiled", "hit"):
            output, outcomes = self.container_run(sys.executable, "-c", code)
            self.assertEqual((output, outcomes["jit__lambda"]), (["512.0"], [outcome]))

    @needs("jax")
    def test_jax_ranks_compile_once(self):
        words = [KCACHE, "exec", sys.executable, TESTS / "frameworks/jax_ranks.py"]
        env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        for expected in (["compiled", "hit"], ["hit", "hit"]):
            with socket.create_server(("127.0.0.1", 0)) as free:
                address = f"127.0.0.1:{free.getsockname()[1]}"
            ranks = [self.start(*words, address, rank, env=env) for rank in range(2)]
            self.assertEqual([self.finish(rank).stdout for rank in ranks], ["256.0\n"] * 2)
            outcomes = [line.split()[0] for line in self.log() if " jit_product " in line]
            self.assertEqual(sorted(each for each in outcomes if each != "missed"), expected)

    @needs("cupy")
    def test_driver_refuses_a_damaged_file_and_one_of_another_kernel(self):
        words = [sys.executable, TESTS / "frameworks/with_ptx.py"]
        own = {"CUDA_CACHE_PATH": str(self.root / "own")}
        files = {}
        for number in (1001, 1002):
            self.container_run("--skip=driver", *words, number, env=own)
            (files[number],) = set(self.root.glob("own/?/?/*")) - set(files.values())
        code, swapped = (each.read_bytes() for each in files.values())
        start, end = code.rsplit((1001).to_bytes(4, "little"), 1)
        for content in (swapped, start + (1003).to_bytes(4, "little") + end):
            # The folder's file is stored, and it stays so because the driver may write no other.
            self.kcache("clear")
            files[1001].write_bytes(content)
            self.container_run(*words, 1001, env={**own, "CUDA_CACHE_MAXSIZE": "1"})
            for expected in (["hit", "compiled"], ["hit"]):
                output, outcomes = self.container_run(*words, 1001)
                self.assertEqual((output, [*outcomes.values()]), (["1001"], [expected]))
        self.assertEqual(self.container_run(*words, 1001, env={"CUDA_CACHE_DISABLE": "1"})[1], {})

    @needs("cupy")
    def test_nvrtcs_use_of_the_drivers_folder_notices_an_edited_header(self):
        own = {"CUDA_CACHE_PATH": str(self.root / "own"), "CUPY_CACHE_IN_MEMORY": "1"}
        code = (
            "import cupy; value = cupy.array([0], 'i'); "
            "cupy.RawKernel(open('k.cu').read(), 'k', ('-I.',))((1,), (1,), (value,)); "
            "print(value.get()[0])"
        )
        for number in (1001, 1002):
            self.write("value.h", f"#define VALUE {number}\n")
            self.assertEqual(self.call(sys.executable, "-c", code, env=own).stdout, f"{number}\n")
        self.assertTrue(list(self.root.glob("own/?/?/*")))

    @needs("torch")
    def test_max_autotune_neither_compiles_nor_tunes_a_second_time(self):
        self.assert_second_container_only_hits("with_max_autotune.py")

    @needs("cupy")
    def test_cubin_with_debug_information_runs_once_its_ptx_is_stripped(self):
        env = {
            "PYTHONPATH": str(TESTS.parent / "python"),
            "LD_LIBRARY_PATH": f"{BUILD}/lib:{self.env.get('LD_LIBRARY_PATH', '')}",
            "KCACHE_SEEDS": "stripped.kcache",
        }
        fetch = LAUNCH.replace('compile(path="main.cu", compiler="nvcc")', 'fetch("k")')
        for flag in ("-G", "-lineinfo"):
            self.kcache("compile", "k.cu", "--label=k", "--", flag)
            self.kcache("export", "stripped.kcache", "--label=k", "--strip=ptx", "--replace")
            self.kcache("clear", "--all")
            self.assertEqual(self.call(sys.executable, "-c", fetch, env=env).stdout, "1001")
