// y = a * x + y in half precision.
#include <cuda_fp16.h>

extern "C" __global__ void half_axpy(float a, const __half *x, __half *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = __hfma(__float2half(a), x[i], y[i]);
}
