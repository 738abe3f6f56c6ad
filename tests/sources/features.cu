// One kernel for each feature of a launch.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

namespace tally {
__device__ int total;
__constant__ int weights[4];
}

__global__ void weigh(int index) { tally::total += tally::weights[index]; }

__global__ void increment(int *value) { atomicAdd(value, 1); }

// Fills `words` of dynamic shared memory, beside 4 KiB of static, and adds it all up.
__global__ void share(int *sum, int words)
{
    __shared__ int fixed[1024];
    extern __shared__ int dynamic[];
    fixed[threadIdx.x] = 1;
    for (int i = threadIdx.x; i < words; i += blockDim.x)
        dynamic[i] = i % 7;
    __syncthreads();
    for (int i = threadIdx.x; i < words; i += blockDim.x)
        atomicAdd(sum, dynamic[words - 1 - i] * fixed[i % blockDim.x]);
}

// Each block reads what the next one wrote, which is right only if the whole grid synchronised.
__global__ void rotate_grid(int *values)
{
    int next = values[(blockIdx.x + 1) % gridDim.x];
    cg::this_grid().sync();
    values[blockIdx.x] = next;
}

#if __CUDA_ARCH__ >= 900
// Each block reads the next one's shared memory, within its cluster.
__global__ void rotate_cluster(int *values)
{
    __shared__ int mine;
    cg::cluster_group cluster = cg::this_cluster();
    mine = values[blockIdx.x];
    cluster.sync();
    values[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}

// The producer waits, for two seconds at most, to see the consumer start while it is still running.
__global__ void produce(volatile int *state)
{
    asm volatile("griddepcontrol.launch_dependents;");
    for (int waited = 0; !state[0] && waited < 2000; waited++)
        __nanosleep(1000000);
    state[1] = state[0] ? 20 : -1;
}

__global__ void consume(volatile int *state)
{
    state[0] = 1;
    __threadfence();
    asm volatile("griddepcontrol.wait;" ::: "memory");
    state[2] = state[1] + 1;
}
#endif
