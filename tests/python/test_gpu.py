"""Tests the recipes of docs/recipes.md on a GPU, with CuPy's arrays and with PyTorch's."""

import subprocess
import tempfile
import types
import unittest
from pathlib import Path

import kcache

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"

TABLE = """
extern __device__ int first(int), second(int);
__device__ int (*table[])(int) = {first, second};
template <int Bias> __global__ void pick(int *v) {
    v[threadIdx.x] = table[threadIdx.x % 2](v[threadIdx.x]) + Bias;
}
"""
SLOW_AND_QUICK = """
__global__ void slow(int *p) {
    for (long long start = clock64(); clock64() - start < 200000000;) {}
    *(volatile int *)p = 40;
}
__global__ void quick(int *p) { *p += 1; }
"""
FIRST = b"__device__ int first(int x) { return -x; }"
SECOND = b"__device__ int second(int x) { return x < 2 ? x : second(x - 1) + second(x - 2); }"


class Recipes:
    def run_kernel(self, artifact, name, threads, values, dtype, *more):
        array = self.array(values, dtype)
        artifact.load().kernel(name).launch(1, threads, array, *more)
        return array.tolist()

    def test_tensor_that_has_only_dlpack_is_written(self):
        array = self.array([1, 2], "int32")
        methods = {name: getattr(array, name) for name in ("__dlpack__", "__dlpack_device__")}
        kernel = kcache.compile("__global__ void k(int *p) { p[1] += 40; }").load().kernel("k")
        kernel.launch(1, 1, types.SimpleNamespace(**methods))
        self.assertEqual(array.tolist(), [1, 42])

    def test_ptx_fetched_by_label_runs(self):
        kcache.compile((EXAMPLES / "ptx" / "square.ptx").read_text(), label="square-v1")
        squares = self.run_kernel(kcache.fetch("square-v1"), "square", 3, [2, 3, -4], "int32")
        self.assertEqual(squares, [4, 9, 16])

    def test_kernel_imported_from_a_library_runs(self):
        with tempfile.TemporaryDirectory() as folder:
            source, library = EXAMPLES / "library" / "example.cu", Path(folder) / "example.so"
            subprocess.check_call(
                ["nvcc", "--shared", "-Xcompiler", "-fPIC", source, "-o", library]
            )
            artifact = kcache.import_(library)
        self.assertEqual(
            self.run_kernel(artifact, "example_kernel", 1, [1, 2, 3, 0], "int32"), [1, 2, 3, 7]
        )

    def test_kernels_run_in_order_on_a_stream(self):
        module = kcache.compile(path=ROOT / "kernels" / "vector.cu").load()
        with self.new_stream() as stream:
            a, b = self.array([5, 7], "float32"), self.array([1, 2], "float32")
            module.kernel("vector_add").launch(1, 2, a, b, a, 2, stream=stream)
            module.kernel("vector_subtract").launch(1, 2, b, a, b, 2, stream=stream)
            self.assertEqual((a.tolist(), b.tolist()), ([6, 9], [-5, -7]))

    def test_array_of_another_type_is_refused(self):
        kernel = kcache.compile("__global__ void k(float *p) { *p *= 2; }").load().kernel("k")
        for dtype in "float64", "int32", "float16":
            with self.assertRaisesRegex(TypeError, f"has elements of {dtype}, .* to float32"):
                kernel.launch(1, 1, self.array([1, 2], dtype))

    def test_launch_follows_the_work_of_the_current_stream(self):
        module = kcache.compile(SLOW_AND_QUICK).load()
        methods = "__dlpack__", "__dlpack_device__"
        other = self.new_stream()
        for way in "current", "named", "dlpack":
            with self.subTest(way), self.new_stream() as stream:
                array = self.array([1], "int32")
                module.kernel("slow").launch(1, 1, array, stream=stream)
                bare = types.SimpleNamespace(**{name: getattr(array, name) for name in methods})
                module.kernel("quick").launch(
                    1,
                    1,
                    bare if way == "dlpack" else array,
                    stream=None if way == "current" else other,
                )
                if way != "current":
                    other.synchronize()
                self.assertEqual(array.tolist(), [41])

    def test_plugin_links_and_runs_as_source_ptx_cubin_or_lto_ir(self):
        plugin = EXAMPLES / "plugins" / "factorial.cu"
        part = kcache.compile(path=plugin, options=["-rdc=true"])
        ltoir = kcache.compile(path=plugin, options=["-dlto"]).ltoir
        for form in (plugin, part.ptx.encode(), part.cubin, ltoir):
            for lto in (False, True):
                linked = kcache.link([EXAMPLES / "plugins" / "apply.cu", form], lto=lto)
                self.assertEqual(
                    self.run_kernel(linked, "apply", 3, [3, 4, 5], "float32", 3), [6, 24, 120]
                )

    def test_recursive_plugin_runs_through_a_table_of_function_pointers(self):
        for lto in (False, True):
            linked = kcache.link(
                [kcache.Request(TABLE, names=["pick<100>"]), FIRST, SECOND], lto=lto
            )
            self.assertEqual(
                self.run_kernel(linked, "pick<100>", 4, [1, 5, 3, 6], "int32"), [99, 105, 97, 108]
            )

    def test_half_precision_kernel_runs(self):
        x, y = self.array([0, 1, 2], "float16"), self.array([1, 1, 1], "float16")
        kcache.compile(path=ROOT / "kernels" / "half.cu").load().kernel("half_axpy").launch(
            1, 3, 1.5, x, y, 3
        )
        self.assertEqual(y.tolist(), [1, 2.5, 4])


class CupyTest(Recipes, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        try:
            import cupy

            cupy.cuda.runtime.getDeviceCount()
        except (ImportError, RuntimeError) as error:
            raise unittest.SkipTest("this needs a GPU and CuPy") from error
        cls.array = staticmethod(cupy.array)
        cls.new_stream = staticmethod(lambda: cupy.cuda.Stream(non_blocking=True))


class TorchTest(Recipes, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        try:
            import torch

            torch.cuda.init()
        except (ImportError, RuntimeError, AssertionError) as error:
            raise unittest.SkipTest("this needs a GPU and PyTorch") from error
        cls.array = staticmethod(
            lambda values, dtype: torch.tensor(values, dtype=getattr(torch, dtype), device="cuda")
        )
        cls.new_stream = staticmethod(torch.cuda.Stream)


# From Python 3.12, unittest.main fails a run in which every class was skipped.
raise SystemExit(not unittest.main(exit=False).result.wasSuccessful())
