// Adds a vector's elements to *total. Ask for it by name expression: reduce<float>, reduce<int>.
#include "reduce.cuh"

template <typename T> __global__ void reduce(const T *values, T *total, int n)
{
    T sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        sum += values[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        atomicAdd(total, sum);
}
