"""Compiles four CUB kernels with CuPy's nvcc backend, checks them, and prints the seconds taken."""

import time

import cupy

SOURCE = """
#include <cub/block/block_radix_sort.cuh>
extern "C" __global__ void sort(int *keys) {
    using Sort = cub::BlockRadixSort<int, 128, ITEMS>;
    __shared__ typename Sort::TempStorage storage;
    int own[ITEMS];
    for (int i = 0; i < ITEMS; i++) own[i] = keys[threadIdx.x * ITEMS + i];
    Sort(storage).Sort(own);
    for (int i = 0; i < ITEMS; i++) keys[threadIdx.x * ITEMS + i] = own[i];
}
"""

cupy.cuda.runtime.free(0)  # This makes the context, which is not part of the time.
seconds = 0.0
for items in (1, 2, 4, 8):
    start = time.perf_counter()
    kernel = cupy.RawKernel(SOURCE, "sort", ("-std=c++17", f"-DITEMS={items}"), backend="nvcc")
    kernel.compile()
    seconds += time.perf_counter() - start
    keys = [(i * 7919) % 1009 for i in range(128 * items)]
    on_gpu = cupy.asarray(keys, dtype=cupy.int32)
    kernel((1,), (128,), (on_gpu,))
    assert on_gpu.get().tolist() == sorted(keys)
print(seconds)
