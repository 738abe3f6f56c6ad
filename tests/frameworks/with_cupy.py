"""An ordinary CuPy script, of more than 40 kernels. It knows nothing of kcache."""

import hashlib
import sys
import time

import cupy

cupy.cuda.runtime.free(0)
start = time.perf_counter()
results = []
for dtype in ("float32", "float64", "int32"):
    x = cupy.arange(1, 601, dtype=dtype).reshape(20, 30) % 17
    results += [x + 1, x * x, x - 3, cupy.maximum(x, 5), cupy.sqrt(x), cupy.tanh(x), x > 4]
    results += [x.sum(axis=0), x.max(axis=1), x.mean(axis=0), x.argmax(axis=1), x.var(axis=0)]
    results += [cupy.where(x > 8, x, -x), x.cumsum(axis=1), x.T.copy(), x[x > 3], x.clip(2, 9)]

x = cupy.arange(64, dtype="float32")
results.append(cupy.ElementwiseKernel("T a", "T b", "b = a * a + 1", "squared")(x))
results.append(
    cupy.ReductionKernel("T a", "T b", "a * a", "a + b", "b = a", "0", "sum_of_squares")(x)
)
cupy.RawKernel('extern "C" __global__ void f(float *x) { x[threadIdx.x] *= 3; }', "f")(
    (1,), (64,), (x,)
)
template = "template <class T, int N> __global__ void g(T *x) { x[threadIdx.x] += N; }"
module = cupy.RawModule(code=template, name_expressions=["g<float, 2>", "g<int, 3>"])
module.get_function("g<float, 2>")((1,), (64,), (x,))

print(hashlib.sha256(b"".join(result.get().tobytes() for result in [*results, x])).hexdigest())
print(f"work {time.perf_counter() - start}", file=sys.stderr)
