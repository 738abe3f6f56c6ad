/* Compiles kernels/vector.cu, and prints how long that took. If there is a GPU, this program also
 * launches the kernel and checks the result. scripts/demo runs the program twice, to show a miss
 * and then a hit.
 *
 * The program loads the GPU driver with dlopen, so that it builds and runs on a machine with no
 * driver. A real program would get its device memory from cudaMalloc. */
#include <dlfcn.h>
#include <kcache.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    COUNT = 1 << 16,
    THREADS = 256,
};

#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))dlsym(driver, #name))

static void *driver;
static kcache_error *error;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void check(kcache_status status)
{
    if (status == KCACHE_OK)
        return;
    fprintf(stderr, "%s%s\n", kcache_error_log(error), kcache_error_message(error));
    exit(EXIT_FAILURE);
}

/* Returns how many sums are wrong. */
static int vectors_add(const kcache_artifact *artifact)
{
    kcache_module *module;
    kcache_kernel *kernel;
    check(kcache_module_load(artifact, &module, &error));
    check(kcache_module_kernel(module, "vector_add", &kernel, &error));

    static float host[3][COUNT];
    for (int i = 0; i < COUNT; i++) {
        host[0][i] = (float)i;
        host[1][i] = (float)(i % 7) + 0.5F;
    }
    float *a = NULL;
    if (DRIVER(cuMemAlloc_v2, float **, size_t)(&a, sizeof host) != 0)
        return COUNT;
    DRIVER(cuMemcpyHtoD_v2, void *, void *, size_t)(a, host, sizeof host);

    float *b = a + COUNT;
    float *sum = b + COUNT;
    int count = COUNT;
    kcache_launch_options shape = {
        .size = sizeof shape, .grid = {COUNT / THREADS}, .block = {THREADS}};
    check(kcache_launch(kernel, &shape, (void *[]){&a, &b, &sum, &count}, &error));
    DRIVER(cuMemcpyDtoH_v2, void *, void *, size_t)(host[2], sum, sizeof host[2]);
    DRIVER(cuMemFree_v2, void *)(a);
    kcache_module_free(module);

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += host[2][i] != host[0][i] + host[1][i];
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: %s kernels/vector.cu\n", argv[0]);
        return 2;
    }
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    int has_gpu = driver && DRIVER(cuInit, unsigned)(0) == 0;

    kcache_request request = {
        .size = sizeof request, .path = argv[1], .arch = has_gpu ? "native" : "sm_90"};
    kcache_artifact *artifact;
    double start = milliseconds();
    check(kcache_compile(NULL, &request, &artifact, &error));
    int hit = kcache_artifact_outcome(artifact) == KCACHE_OUTCOME_HIT;
    printf("  %s for %s in %.2f ms\n", hit ? "hit: served" : "miss: compiled",
           kcache_artifact_arch(artifact), milliseconds() - start);

    int wrong = has_gpu ? vectors_add(artifact) : 0;
    if (has_gpu)
        printf("  launched on the GPU: %d of %d sums are right\n", COUNT - wrong, COUNT);
    else
        puts("  skipped the launch: there is no GPU");
    kcache_artifact_free(artifact);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
