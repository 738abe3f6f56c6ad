#include <cuda.h>

struct Corner {
    int column, row;
};

// Copies one tile of 16 by 16 floats through the Tensor Memory Accelerator.
extern "C" __global__ void tile_load(const __grid_constant__ CUtensorMap map, Corner corner, float *out)
{
    __shared__ alignas(128) float tile[16 * 16];
    __shared__ alignas(8) unsigned long long arrived;
    unsigned barrier = __cvta_generic_to_shared(&arrived), place = __cvta_generic_to_shared(tile);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;"
                     "fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%2], [%3, {%4, %5}], [%0];"
                     :: "r"(barrier), "n"(sizeof tile), "r"(place), "l"(&map), "r"(corner.column), "r"(corner.row)
                     : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(barrier) : "memory");
    out[threadIdx.x] = tile[threadIdx.x];
}
