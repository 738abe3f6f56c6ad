"""Has the driver compile a kernel that stores the given number, and prints what it stored."""

import sys

import cupy

PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 p) {
    .reg .b64 address;
    ld.param.u64 address, [p];
    st.u32 [address], %d;
}
"""

value = cupy.array([0], cupy.int32)
module = cupy.cuda.function.Module()
module.load((PTX % int(sys.argv[1])).encode() + b"\0")
module.get_function("k")((1,), (1,), (value,))
print(value.get()[0])
