/* The benchmark's entry point, which runs the named sections, or all of them.
 *
 * Usage: kcache-bench KERNELS [SECTION...], in an empty folder. scripts/bench runs it. */
#include "tests/bench/bench.h"
#include "tests/gpu/device.h"

#include <stdio.h>
#include <stdlib.h>

struct bench bench;

static const struct section {
    const char *name;
    void (*run)(void);
} sections[] = {
    {"misses", misses_run},     {"prefixes", prefixes_run},
    {"parallel", parallel_run}, {"headers", headers_run},
    {"hits", hits_run},         {"launches", launches_run},
    {"disk", disk_run},         {"throughput", throughput_run},
    {"scale", scale_run},
};

static void machine_describe(void)
{
    char gpu[128] = "no GPU, so nothing is loaded";
    bench.arch = "sm_90";
    bench.has_gpu = device_capability();
    if (bench.has_gpu) {
        bench.arch = FORMAT("sm_%d", device_start());
        CU(cuDeviceGetName, gpu, sizeof gpu, 0);
        setenv("BENCH_GPU", "1", true);
    }
    setenv("BENCH_ARCH", bench.arch, true);
    printf("Milliseconds, for %s (%s)\n", bench.arch, gpu);
}

static void child_run(char **words)
{
    bench.arch = getenv("BENCH_ARCH");
    bench.has_gpu = getenv("BENCH_GPU");
    size_t number = strtoul(words[2], NULL, 10);
    if (text_equal(words[0], "--hits"))
        hits_child(words[1], &subjects[number]);
    else
        parallel_child(strtoul(words[1], NULL, 10), number);
}

int main(int argc, char **argv)
{
    need(argc >= 2, "run without the folder of sample kernels: use scripts/bench");
    bench.kernels = argv[1];
    if (argc == 5 && text_after(argv[2], "--")) {
        child_run(argv + 2);
        return EXIT_SUCCESS;
    }

    setvbuf(stdout, NULL, _IOLBF, 0);
    setenv("KCACHE_DIR", "cache", true);
    setenv("KCACHE_CONFIG", "/dev/null", true);
    setenv("CUDA_CACHE_PATH", "nvrtc", true);
    unsetenv("KCACHE_SOCKET");
    machine_describe();
    struct texts chosen = {(const char **)argv + 2, (size_t)argc - 2};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (!chosen.count || texts_contain(&chosen, sections[i].name))
            sections[i].run();
    daemon_stop();
    return EXIT_SUCCESS;
}
