"""Runs two kernels on CuPy arrays, compiled from a string, a .cu file and a .ptx file in turn."""

import tempfile
from pathlib import Path

import cupy
import kcache

SOURCE = Path(__file__).parents[2] / "kernels" / "vector.cu"


def run(artifact: kcache.Artifact) -> None:
    module = artifact.load()
    a = cupy.arange(1000, dtype=cupy.float32)
    b = cupy.full_like(a, 0.5)
    out = cupy.empty_like(a)
    for name, expected in [("vector_add", a + b), ("vector_subtract", a - b)]:
        module.kernel(name).launch(4, 256, a, b, out, a.size)
        cupy.testing.assert_array_equal(out, expected)
    print("both are right")


run(kcache.compile(SOURCE.read_text()))
run(kcache.compile(path=SOURCE))
with tempfile.TemporaryDirectory() as folder:
    ptx = Path(folder) / "vector.ptx"
    ptx.write_text(kcache.compile(path=SOURCE).ptx or "")
    run(kcache.compile(path=ptx))
