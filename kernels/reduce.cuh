#pragma once

template <typename T> __device__ T warp_sum(T value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(0xffffffff, value, distance);
    return value;
}

// The sum over a block of whole warps. Only thread 0 has it.
template <typename T> __device__ T block_sum(T value)
{
    __shared__ T warps[32];
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0)
        warps[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_sum(threadIdx.x < blockDim.x / 32 ? warps[threadIdx.x] : T(0));
}
