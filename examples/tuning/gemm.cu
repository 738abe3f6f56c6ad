// Multiplies two n by n matrices. A block has TILE by TILE threads, and each thread computes WORK by
// WORK elements. Large values of both need more shared memory or more registers than a block has.
constexpr int SIDE = TILE * WORK;

extern "C" __global__ void __launch_bounds__(TILE *TILE)
    gemm(const float *a, const float *b, float *c, int n)
{
    __shared__ float left[SIDE][TILE], right[TILE][SIDE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * SIDE + y, column = blockIdx.x * SIDE + x;
    float sums[WORK][WORK] = {};
    for (int start = 0; start < n; start += TILE) {
        for (int i = 0; i < WORK; i++) {
            left[y + i * TILE][x] = a[(row + i * TILE) * n + start + x];
            right[y][x + i * TILE] = b[(start + y) * n + column + i * TILE];
        }
        __syncthreads();
        for (int k = 0; k < TILE; k++)
#pragma unroll
            for (int i = 0; i < WORK; i++)
#pragma unroll
                for (int j = 0; j < WORK; j++)
                    sums[i][j] += left[y + i * TILE][k] * right[k][x + j * TILE];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < WORK; i++)
#pragma unroll
        for (int j = 0; j < WORK; j++)
            c[(row + i * TILE) * n + column + j * TILE] = sums[i][j];
}
