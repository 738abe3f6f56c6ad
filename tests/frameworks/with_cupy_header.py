"""Prints VALUE from value.h in the given folder, as NVRTC and then nvcc compile it for CuPy."""

import sys

import cupy

SOURCE = '#include <value.h>\nextern "C" __global__ void k(int *p) { *p = VALUE; }'
for backend in ("nvrtc", "nvcc"):
    out = cupy.zeros(1, dtype="int32")
    cupy.RawKernel(SOURCE, "k", (f"-I{sys.argv[1]}",), backend)((1,), (1,), (out,))
    print(out.item())
