#include <cuda.h>
#include <kcache.h>
#include <stdio.h>

struct corner { /* The members are those of Corner in tma.cu, in the same order. */
    int column, row;
};

int main(int argc, char **argv)
{
    kcache_request request = {.size = sizeof request, .path = argc > 1 ? argv[1] : "tma.cu"};
    kcache_launch_options shape = {.size = sizeof shape, .grid = {1}, .block = {16 * 16}};
    kcache_artifact *artifact;
    kcache_module *module;
    kcache_kernel *kernel;
    float *matrix;
    if (kcache_compile(NULL, &request, &artifact, NULL) ||
        kcache_module_load(artifact, &module, NULL) ||
        kcache_module_kernel(module, "tile_load", &kernel, NULL) ||
        cuMemAllocManaged((CUdeviceptr *)&matrix, sizeof(float[2][64][64]), CU_MEM_ATTACH_GLOBAL))
        return 1;
    for (int i = 0; i < 64 * 64; i++)
        matrix[i] = (float)i;

    CUtensorMap map;
    struct corner corner = {16, 32};
    float *out = matrix + (size_t)64 * 64;
    void *arguments[] = {&map, &corner, &out}; /* The launch copies each value. */
    size_t sizes[] = {sizeof map, sizeof corner, sizeof out};
    if (cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, matrix,
                               (cuuint64_t[]){64, 64}, (cuuint64_t[]){sizeof(float[64])},
                               (cuuint32_t[]){16, 16}, (cuuint32_t[]){1, 1}, 0, 0, 0, 0) ||
        kcache_launch_checked(kernel, &shape, arguments, sizes, 3, NULL) || cuCtxSynchronize())
        return 1;
    printf("%g %g\n", out[0], out[255]); /* Prints 2064 3039. */
}
