"""Tests a kernel from half.cu with PyCUDA, using the same cubin that production.cpp loads."""

from pathlib import Path

import kcache
import numpy
import pycuda.autoinit  # noqa: F401
import pycuda.driver

artifact = kcache.compile(path=Path(__file__).parents[2] / "kernels" / "half.cu")
half_axpy = pycuda.driver.module_from_buffer(artifact.cubin).get_function("half_axpy")

x = numpy.arange(4, dtype=numpy.float16)
y = numpy.ones_like(x)
arguments = numpy.float32(1.5), pycuda.driver.In(x), pycuda.driver.InOut(y), numpy.int32(x.size)
half_axpy(*arguments, block=(4, 1, 1), grid=(1, 1))
print(artifact.key, *(f"{value:g}" for value in y))
