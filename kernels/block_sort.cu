// Sorts each run of 512 keys in place, with CUB. Launch one block of 128 threads for each run.
#include <cub/block/block_radix_sort.cuh>

constexpr int threads = 128, keys_each = 4;

extern "C" __global__ void block_sort(int *keys)
{
    using Sort = cub::BlockRadixSort<int, threads, keys_each>;
    __shared__ Sort::TempStorage storage;

    int *mine = keys + (blockIdx.x * threads + threadIdx.x) * keys_each;
    int held[keys_each];
    for (int i = 0; i < keys_each; i++)
        held[i] = mine[i];
    Sort(storage).Sort(held);
    for (int i = 0; i < keys_each; i++)
        mine[i] = held[i];
}
