// Whichever plugin is linked defines this.
extern __device__ float transform(float x);

__global__ void apply(float *values, int n)
{
    if (threadIdx.x < n)
        values[threadIdx.x] = transform(values[threadIdx.x]);
}
