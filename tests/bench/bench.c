/* kcache beside plain NVRTC and beside reading a cubin file, in one run. With a GPU, each route
 * ends with the kernel loaded. docs/benchmarks.md has the method. */
#include "client/artifact.h"
#include "client/transport/connection.h"
#include "proto/bounds.h"
#include "proto/disk.h"
#include "tests/gpu/device.h"
#include "tests/support/plain.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MOST_VARIANTS 60

struct subject {
    const char *title, *file, *kernel;
    size_t variants; /* Distinct kernels, so that nothing below kcache can remember one. */
};

static const struct pace {
    const char *title;
    size_t rounds;
    double pause; /* Milliseconds of other work before each kernel. */
} paces[] = {
    {"first hit from disk, against a file", 1, 0},
    {"hit, against a file", 15, 0},
    {"hit after 2 ms idle, against a file", 5, 2},
};

struct samples LIST_OF(double);

static struct arena arena;
static const char *arch = "sm_90";
static bool has_gpu;
static kcache_error *error;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

#define TIME(samples, ...)                                                                         \
    do {                                                                                           \
        double start = now();                                                                      \
        __VA_ARGS__;                                                                               \
        LIST_PUSH(&arena, samples, now() - start);                                                 \
    } while (0)

static int time_order(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(struct samples *samples)
{
    if (!samples->count)
        return 0;
    qsort(samples->items, samples->count, sizeof *samples->items, time_order);
    return samples->items[samples->count / 2];
}

static void need(bool succeeded, const char *what)
{
    if (succeeded)
        return;
    fprintf(stderr, "cannot %s. %s\n", what, kcache_error_message(error));
    exit(EXIT_FAILURE);
}

static struct bytes file_read(struct arena *into, const char *path)
{
    struct disk_file file;
    struct error cause;
    need(disk_read(into, path, LIMIT_ARTIFACT_BYTES, false, &file, &cause), path);
    return file.content;
}

static void *cubin_load(const void *cubin, const char *kernel)
{
    void *module = NULL;
    void *function;
    if (has_gpu) {
        CU(cuModuleLoadData, &module, cubin);
        CU(cuModuleGetFunction, &function, module, kernel);
    }
    return module;
}

static void cubin_unload(void *module)
{
    if (module)
        CU(cuModuleUnload, module);
}

static void nvrtc_time(struct samples *samples, const kcache_request *request, const char *kernel,
                       const char *cubin_path)
{
    struct plain_result result;
    void *module;
    TIME(samples, result = plain_compile(&arena, request, true),
         module = cubin_load(result.cubin.data, kernel));
    cubin_unload(module);
    FILE *file = fopen(cubin_path, "we");
    need(file && fwrite(result.cubin.data, result.cubin.size, 1, file) == 1 && fclose(file) == 0,
         "write a cubin");
}

static void file_time(struct samples *samples, const char *cubin_path, const char *kernel)
{
    struct arena scratch = {0};
    void *module;
    TIME(samples, module = cubin_load(file_read(&scratch, cubin_path).data, kernel));
    cubin_unload(module);
    arena_release(&scratch);
}

static void kcache_time(struct samples *samples, const kcache_request *request, const char *name,
                        kcache_outcome expected)
{
    kcache_artifact *artifact;
    kcache_module *module = NULL;
    kcache_kernel *kernel;
    TIME(samples, need(!kcache_compile(NULL, request, &artifact, &error) &&
                           (!has_gpu || (!kcache_module_load(artifact, &module, &error) &&
                                         !kcache_module_kernel(module, name, &kernel, &error))),
                       "compile and load"));
    need(kcache_artifact_outcome(artifact) == expected, "measure this: the outcome was another");
    kcache_module_free(module);
    kcache_artifact_free(artifact);
}

static void daemon_call(enum message_type type, enum message_type reply_type)
{
    struct error cause;
    union message reply;
    kcache_client *client = client_resolve(NULL, &cause);
    connection_call(client, type == MESSAGE_STOP ? ROUTE_RUNNING : ROUTE_SHARED, type, NULL, &arena,
                    reply_type, &reply, &cause);
}

static void pause_for(double milliseconds)
{
    for (double end = now() + milliseconds; now() < end;) {
    }
}

static void row_print(const char *title, struct samples *ours, struct samples *theirs)
{
    printf("  %-38s %10.3f %10.3f %7.2f\n", title, median(ours), median(theirs),
           median(ours) / median(theirs));
}

static void subject_run(const char *kernels, const char *folder, const struct subject *subject)
{
    const char *source =
        (const char *)file_read(&arena, arena_format(&arena, "%s/%s", kernels, subject->file)).data;
    kcache_request requests[MOST_VARIANTS];
    const char *names[MOST_VARIANTS];
    const char *cubins[MOST_VARIANTS];
    struct samples nvrtc = {0};
    struct samples miss = {0};
    for (size_t i = 0; i < subject->variants; i++) {
        names[i] = arena_format(&arena, "%s_%zu", subject->kernel, i);
        cubins[i] = arena_format(&arena, "%s/%s.cubin", folder, names[i]);
        requests[i] = (kcache_request){
            .size = sizeof *requests,
            .path = subject->file,
            .source = arena_format(&arena, "#define %s %s\n%s", subject->kernel, names[i], source),
            .arch = arch,
        };
        nvrtc_time(&nvrtc, &requests[i], names[i], cubins[i]);
        kcache_time(&miss, &requests[i], names[i], KCACHE_OUTCOME_COMPILED);
    }

    printf("\n%-40s %10s %10s %7s\n", subject->title, "kcache", "without", "ratio");
    row_print("miss, against plain NVRTC", &miss, &nvrtc);

    daemon_call(MESSAGE_STOP, MESSAGE_DONE);
    daemon_call(MESSAGE_STATS, MESSAGE_COUNTERS);
    for (const struct pace *pace = paces; pace < paces + COUNT_OF(paces); pace++) {
        struct samples hit = {0};
        struct samples file = {0};
        for (size_t turn = 0; turn < pace->rounds * subject->variants; turn++) {
            size_t i = turn % subject->variants;
            pause_for(pace->pause);
            kcache_time(&hit, &requests[i], names[i], KCACHE_OUTCOME_HIT);
            pause_for(pace->pause);
            file_time(&file, cubins[i], names[i]);
        }
        row_print(pace->title, &hit, &file);
    }
    for (size_t i = 0; i < subject->variants; i++)
        unlink(cubins[i]);
}

/* A new pairing of cached parts each time, against compiling the two as one source. */
static void link_run(void)
{
    enum {
        EACH = 6
    };
    const char *kernels[EACH];
    const char *plugins[EACH];
    for (int i = 0; i < EACH; i++) {
        kernels[i] = arena_format(
            &arena,
            "__device__ float f(float);\n__global__ void k(float *p) { *p = f(*p) + %d; }\n", i);
        plugins[i] = arena_format(&arena, "__device__ float f(float x) { return x * %d; }\n", i);
    }
    struct samples linked = {0};
    struct samples whole = {0};
    for (int turn = 0; turn < EACH * EACH; turn++) {
        kcache_request inputs[] = {
            {.size = sizeof *inputs, .source = kernels[turn % EACH]},
            {.size = sizeof *inputs, .source = plugins[(turn + turn / EACH) % EACH]},
        };
        kcache_link_options options = {.size = sizeof options, .arch = arch};
        kcache_request both = {.source =
                                   arena_format(&arena, "%s%s", inputs[0].source, inputs[1].source),
                               .arch = arch};
        kcache_artifact *artifact;
        if (turn == EACH) /* By now each part has been compiled once. */
            linked.count = 0;
        TIME(&linked, need(!kcache_link(NULL, inputs, 2, &options, &artifact, &error), "link"));
        TIME(&whole, plain_compile(&arena, &both, false));
        kcache_artifact_free(artifact);
    }
    puts("\nplugins, not loaded");
    row_print("link of cached parts, against a compile", &linked, &whole);
}

/* By the worker's own clock, and in turn with the bare kernel, so that noise falls on both. */
static void header_run(const char *header)
{
    struct samples ratios = {0};
    for (int i = 0; i < 101; i++) {
        double times[2];
        for (int with = 0; with < 2; with++) {
            const char *include = arena_format(&arena, with ? "#include <%s>" : "// %s", header);
            kcache_request request = {
                .size = sizeof request,
                .source =
                    arena_format(&arena, "%s\n__global__ void k(int *p) { *p = %d; }", include, i),
                .arch = arch,
            };
            kcache_artifact *artifact;
            need(!kcache_compile(NULL, &request, &artifact, &error), "compile");
            times[with] = (double)artifact->record.compile_microseconds;
            kcache_artifact_free(artifact);
        }
        LIST_PUSH(&arena, &ratios, times[1] / times[0]);
    }
    printf("  <%s> %+.0f%%", header, 100 * (median(&ratios) - 1));
}

int main(int argc, char **argv)
{
    static const struct subject subjects[] = {
        {"small", "vector.cu", "vector_add", MOST_VARIANTS},
        {"with cuda_fp16.h", "half.cu", "half_axpy", 20},
        {"CUB block sort", "block_sort.cu", "block_sort", 3},
    };
    static const char *const headers[] = {"stdio.h", "cstdint",     "cmath",
                                          "limits",  "type_traits", "utility"};
    need(argc == 3, "run without the folder of sample kernels and an empty one: use scripts/bench");
    setenv("KCACHE_DIR", argv[2], true);
    unsetenv("KCACHE_SOCKET");
    daemon_call(MESSAGE_STATS, MESSAGE_COUNTERS);

    char gpu[128] = "no GPU, so nothing is loaded";
    has_gpu = device_is_present();
    if (has_gpu) {
        arch = arena_format(&arena, "sm_%d", device_start());
        CU(cuDeviceGetName, gpu, sizeof gpu, 0);
    }
    printf("Median milliseconds from source to a loaded kernel, for %s (%s)\n", arch, gpu);
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        subject_run(argv[1], argv[2], &subjects[i]);

    link_run();

    puts("\nWhat a standard header adds to a trivial compile:");
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        header_run(headers[i]);
    putchar('\n');
    daemon_call(MESSAGE_STOP, MESSAGE_DONE);
    arena_release(&arena);
    return EXIT_SUCCESS;
}
