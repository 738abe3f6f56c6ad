"""Runs a few Numba kernels, each for several types. Prints a sum and the seconds."""

import math
import time

import numpy
from numba import cuda

# numba-cuda still refers to this name, which NumPy 2.5 has removed.
vars(numpy).setdefault("row_stack", numpy.vstack)
SIZE, BLOCK = 1024, 128


@cuda.jit
def wave(values):
    i = cuda.grid(1)
    values[i] = math.sin(values[i]) + math.exp(-values[i]) + math.lgamma(values[i] + 1)


@cuda.jit
def smooth(values, result):
    i = cuda.grid(1)
    for offset in range(-4, 5):
        result[i] += values[(i + offset) % SIZE] / 9


@cuda.jit
def add_up(values, total):
    part = cuda.shared.array(BLOCK, numpy.float64)
    part[cuda.threadIdx.x] = values[cuda.grid(1)]
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        for value in part:
            cuda.atomic.add(total, 0, value)


total = cuda.to_device(numpy.zeros(1))
start = time.perf_counter()
for kind in (numpy.float32, numpy.float64):
    values = cuda.to_device(numpy.linspace(0, 4, SIZE, dtype=kind))
    result = cuda.to_device(numpy.zeros(SIZE, kind))
    wave[SIZE // BLOCK, BLOCK](values)
    smooth[SIZE // BLOCK, BLOCK](values, result)
    add_up[SIZE // BLOCK, BLOCK](result, total)
print(f"{total.copy_to_host()[0]:.3f} {time.perf_counter() - start}")
