/* Compares the cost of kcache_launch and of kcache.hpp with that of cuLaunchKernel. They alternate,
 * in bursts that are too short to fill the driver's queue. */
#include "tests/bench/bench.h"
#include "tests/gpu/device.h"

#include <stdio.h>

#define BURST 500
#define BURSTS 401

typedef int driver_launch(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, void *, void **, void **);

void cpp_launches_run(const char *source, int count);

void launches_run(void)
{
    if (!bench.has_gpu)
        return;
    kcache_request request = {
        .size = sizeof request, .source = "__global__ void nothing(int) {}", .arch = bench.arch};
    kcache_artifact *artifact = artifact_get(&request, KCACHE_OUTCOME_COMPILED);
    kcache_module *module = NULL;
    kcache_kernel *kernel = NULL;
    struct CUfunc_st *function = NULL;
    need(!kcache_module_load(artifact, &module, &bench.error) &&
             !kcache_module_kernel(module, "nothing", &kernel, &bench.error) &&
             !kcache_kernel_handle(kernel, &function, &bench.error),
         "load");

    driver_launch *launch = (driver_launch *)(void *)device_find("cuLaunchKernel");
    kcache_launch_options options = {.size = sizeof options, .grid = {1}, .block = {1}};
    void *arguments[] = {&(int){0}};
    struct samples samples[3] = {0};
    cpp_launches_run(request.source, 1);
    for (int burst = 0; burst < 2 * BURSTS; burst++) {
        bool failed = false;
        TIME(&samples[burst % 2],
             for (int i = 0; i < BURST; i++) failed |=
             burst % 2 ? kcache_launch(kernel, &options, arguments, NULL) != KCACHE_OK
                       : launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL) != 0);
        need(!failed, "launch");
        CU(cuCtxSynchronize, 0);
        if (burst % 2)
            TIME(&samples[2], cpp_launches_run(request.source, BURST));
        CU(cuCtxSynchronize, 0);
    }
    printf("\n%d launches\n", BURST);
    row_print("cuLaunchKernel", &samples[0], NULL);
    row_print("kcache_launch", &samples[1], &samples[0]);
    row_print("kcache::Kernel::launch", &samples[2], &samples[0]);
    kcache_module_free(module);
    kcache_artifact_free(artifact);
}
