"""An ordinary cuda.core script. It knows nothing of kcache."""

import hashlib

import cupy
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = "template <class T> __global__ void fill(T *x) { x[threadIdx.x] = 3 * threadIdx.x; }"

device = Device()
device.set_current()
program = Program(SOURCE, code_type="c++", options=ProgramOptions(arch=f"sm_{device.arch}"))
code = program.compile("cubin", name_expressions=["fill<int>"])
x = cupy.empty(8, dtype="int32")
launch(
    device.default_stream, LaunchConfig(grid=1, block=8), code.get_kernel("fill<int>"), x.data.ptr
)
device.sync()
print(x.get().tolist(), hashlib.sha256(bytes(code.code)).hexdigest())
